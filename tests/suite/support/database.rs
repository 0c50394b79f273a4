//! A fresh database on the server that all tests share.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{LazyLock, Once};

use super::{Endpoint, Installation, Server, Target};

static SHARED: LazyLock<Server> = LazyLock::new(|| {
    Server::builder()
        .set("max_connections", 600)
        .set("deadlock_timeout", "20ms")
        .start()
});

/// One test's own database, reached as the superuser `postgres` over a Unix socket.
/// Roles, tablespaces and `pg_stat_activity` are shared with other tests.
pub struct Database(Endpoint);

impl Database {
    pub fn empty() -> Self {
        Self::copy_of("template0")
    }

    /// With pgbench's four tables at scale 1.
    pub fn with_tables() -> Self {
        static TEMPLATE: Once = Once::new();
        TEMPLATE.call_once(|| {
            SHARED.query("CREATE DATABASE tables");
            SHARED.create_tables(&Endpoint {
                database: "tables".into(),
                ..SHARED.endpoint()
            });
        });
        Self::copy_of("tables")
    }

    fn copy_of(template: &str) -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        let database = format!("test{}", NEXT.fetch_add(1, Ordering::Relaxed));
        let strategy = if Installation::any().major() >= 15 {
            "STRATEGY file_copy"
        } else {
            ""
        };
        SHARED.query(&format!(
            "CREATE DATABASE {database} TEMPLATE {template} {strategy}"
        ));
        Self(Endpoint {
            database,
            ..SHARED.endpoint()
        })
    }

    pub fn name(&self) -> &str {
        &self.0.database
    }

    /// The shared server, which no test may disturb.
    pub fn server(&self) -> &'static Server {
        &SHARED
    }
}

impl Target for Database {
    fn endpoint(&self) -> Endpoint {
        self.0.clone()
    }
}
