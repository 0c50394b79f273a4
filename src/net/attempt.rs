//! [`Connector::connect`] and [`cancel`] for callers that have no runtime.

use std::pin::Pin;
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use tokio::runtime::Handle;

use super::cancel::{CancelKey, cancel};
use super::connection::Connection;
use super::connector::Connector;
use super::error::ConnectError;
use super::reactor::Io;
use crate::event::Event;

static RUNTIME: LazyLock<Handle> = LazyLock::new(|| {
    let runtime = crate::sys::runtime().expect("a runtime");
    let handle = runtime.handle().clone();
    std::thread::spawn(move || runtime.block_on(std::future::pending::<()>()));
    handle
});

#[expect(clippy::large_enum_variant, reason = "it is returned, never stored")]
pub enum Progress {
    Pending { deadline: Option<Instant> },
    Ready(Connection),
    Failed(ConnectError),
}

pub struct Attempt(Pin<Box<dyn Future<Output = Result<Connection, ConnectError>> + Send>>);

impl Attempt {
    pub fn new(connector: &Arc<Connector>) -> Attempt {
        let connector = Arc::clone(connector);
        Attempt(Box::pin(async move {
            let outcome = connector.connect().await;
            let notices = outcome.as_ref().map_or_else(|e| &e.notices, |c| &c.notices);
            for notice in notices {
                connector.caller().tell(Event::Text(notice.clone()));
            }
            outcome
        }))
    }

    pub fn advance(&mut self, io: &Io) -> Progress {
        let _entered = RUNTIME.enter();
        match self.0.as_mut().poll(&mut Context::from_waker(io.waker)) {
            Poll::Pending => Progress::Pending { deadline: None },
            Poll::Ready(Err(error)) => Progress::Failed(error),
            Poll::Ready(Ok(mut connection)) => {
                match connection.stream.want_write(io.registry, io.token, false) {
                    Ok(()) => Progress::Ready(connection),
                    Err(error) => {
                        Progress::Failed(ConnectError::io("could not watch the socket", &error))
                    }
                }
            }
        }
    }
}

/// Waits at most `limit` for the servers to take note. A request that fails is dropped.
pub fn cancel_all(keys: &[CancelKey], limit: Duration) {
    let requests = futures_util::stream::iter(keys)
        .for_each_concurrent(128, async |key| drop(cancel(key).await));
    let _ = RUNTIME.block_on(async { tokio::time::timeout(limit, requests).await });
}
