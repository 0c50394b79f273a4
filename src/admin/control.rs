//! [`AsyncControl`] for code that waits. It must not be used from within a runtime.

use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::Runtime;

use super::async_control::{AsyncControl, Rows};
use super::error::QueryError;
use crate::event::{Caller, Failure};
use crate::net::{ConnectError, Connector, SessionFacts};
use crate::sys;

pub struct Control {
    inner: AsyncControl,
    runtime: Runtime,
}

impl Control {
    pub fn connect(connector: &Arc<Connector>) -> Result<Control, ConnectError> {
        Control::open(AsyncControl::connect(connector))
    }

    /// `purpose` ends pgbench's "could not create connection for ...".
    pub fn connect_for(purpose: &str, connector: &Arc<Connector>) -> Result<Control, Failure> {
        let context = format!("could not create connection for {purpose}");
        Control::connect(connector).map_err(|error| error.to_failure().then(context))
    }

    /// A cancellation that came before the call does not stop it.
    pub fn connect_within(
        connector: &Arc<Connector>,
        limit: Duration,
    ) -> Result<Control, ConnectError> {
        let caller = match connector.caller().check() {
            Ok(()) => connector.caller().clone(),
            Err(_) => connector.caller().uncancellable(),
        };
        Control::open(AsyncControl::connect_within(connector, limit, &caller))
    }

    fn open(
        opening: impl Future<Output = Result<AsyncControl, ConnectError>>,
    ) -> Result<Control, ConnectError> {
        let runtime =
            sys::runtime().map_err(|error| ConnectError::io("could not create socket", &error))?;
        let inner = runtime.block_on(opening)?;
        Ok(Control { inner, runtime })
    }

    pub fn session(&self) -> &SessionFacts {
        self.inner.session()
    }

    pub fn caller(&self) -> &Caller {
        self.inner.caller()
    }

    pub fn set_timeout(&mut self, timeout: Option<Duration>) {
        self.inner.set_timeout(timeout);
    }

    pub fn set_quiet(&mut self, quiet: bool) {
        self.inner.set_quiet(quiet);
    }

    pub fn set_caller(&mut self, caller: Caller) {
        self.inner.set_caller(caller);
    }

    pub fn execute(&mut self, sql: &str) -> Result<(), QueryError> {
        self.runtime.block_on(self.inner.execute(sql))
    }

    pub fn query(&mut self, sql: &str) -> Result<Rows, QueryError> {
        self.runtime.block_on(self.inner.query(sql))
    }

    pub fn query_with(&mut self, sql: &str, parameters: &[&str]) -> Result<Rows, QueryError> {
        self.runtime
            .block_on(self.inner.query_with(sql, parameters))
    }

    pub fn copy_in(
        &mut self,
        sql: &str,
        fill: impl FnMut(&mut Vec<u8>) -> bool + Send,
    ) -> Result<(), QueryError> {
        self.runtime.block_on(self.inner.copy_in(sql, fill))
    }
}
