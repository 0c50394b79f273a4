//! A connection that sends a script's bytes and parameters as they are, which a control
//! connection cannot.

use std::io;
use std::time::{Duration, Instant};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::runtime::Runtime;
use tokio::time::timeout;

use crate::base::event::Caller;
use crate::base::sys;
use crate::postgres::net::{AsyncStream, Connector, SessionFacts, cancel};
use crate::postgres::wire::backend::{Frame, HEADER_LEN, KEPT_MESSAGE_LIMIT, row_values};
use crate::postgres::wire::{ServerMessage, frontend};

/// Why there is no plan, as a clause that follows "because". It quotes neither a statement nor
/// the server, since either may hold a secret.
pub type Obstacle = String;

/// Each message's tag and body.
pub type Messages = Vec<(u8, Vec<u8>)>;

pub struct Link {
    /// `None` once it is lost.
    stream: Option<AsyncStream>,
    pub session: SessionFacts,
    caller: Caller,
    /// For connecting and for cancelling.
    answer_limit: Duration,
    runtime: Runtime,
}

#[derive(Default)]
pub struct Response {
    /// RowDescription, DataRow and CommandComplete, if they were asked for.
    pub messages: Messages,
    /// The SQLSTATE of its error.
    pub error: Option<String>,
}

impl Response {
    /// NULL is empty text.
    pub fn rows(&self) -> Vec<Vec<String>> {
        let text = |value: Option<&[u8]>| String::from_utf8_lossy(value.unwrap_or(b"")).into();
        let rows = self.messages.iter().filter(|(tag, _)| *tag == b'D');
        rows.map(|(_, body)| row_values(body).map_while(Result::ok).map(text).collect())
            .collect()
    }

    pub fn value(&self) -> Option<String> {
        self.rows().into_iter().flatten().next()
    }
}

impl Link {
    pub fn open(connector: &Connector, answer_limit: Duration) -> Result<Link, Obstacle> {
        let failed = || "no connection could be made".to_owned();
        let (runtime, caller) = (sys::runtime().map_err(|_| failed())?, connector.caller());
        let opening = async { timeout(answer_limit, connector.connect()).await };
        let Ok(Ok(Ok(connection))) = runtime.block_on(caller.unless_cancelled(opening)) else {
            return Err(failed());
        };
        Ok(Link {
            stream: Some(AsyncStream::new(connection.stream)),
            session: connection.session,
            caller: caller.clone(),
            answer_limit,
            runtime,
        })
    }

    /// Our own SQL, which may be several statements and takes no time.
    pub fn command(&mut self, sql: &str) -> Result<Response, Obstacle> {
        let mut request = Vec::new();
        frontend::query(&mut request, |out| out.extend_from_slice(sql.as_bytes()));
        self.exchange(&request, true, Instant::now() + self.answer_limit)
    }

    /// In the extended protocol the server refuses several statements, so no COMMIT can hide in
    /// `sql`. At `until` the statement is cancelled, and the response has that error.
    pub fn execute(
        &mut self,
        sql: &[u8],
        arguments: &[Option<Vec<u8>>],
        keeps_rows: bool,
        until: Instant,
    ) -> Result<Response, Obstacle> {
        let mut request = Vec::new();
        frontend::parse(&mut request, b"", sql);
        frontend::execute(&mut request, b"", arguments, |argument, out| {
            out.extend(argument.iter().flatten());
            argument.is_some()
        });
        request.extend_from_slice(frontend::SYNC);
        self.exchange(&request, keeps_rows, until)
    }

    fn exchange(
        &mut self,
        request: &[u8],
        keeps_rows: bool,
        until: Instant,
    ) -> Result<Response, Obstacle> {
        let lost = || "the connection was lost, or the server did not answer".to_owned();
        let mut stream = self.stream.take().ok_or_else(lost)?;
        let answered = self.runtime.block_on(async {
            let mut answer = std::pin::pin!(async {
                stream.write_all(request).await?;
                read_response(&mut stream, keeps_rows).await
            });
            let in_time = timeout(until.saturating_duration_since(Instant::now()), &mut answer);
            if let Ok(Ok(answered)) = self.caller.unless_cancelled(in_time).await {
                return answered.ok();
            }
            let cancelled = async {
                cancel(&self.session.cancel).await.ok()?;
                answer.await.ok()
            };
            timeout(self.answer_limit, cancelled).await.ok()?
        });
        let response = answered.ok_or_else(lost)?;
        self.stream = Some(stream);
        Ok(response)
    }

    pub fn close(mut self) {
        if let Some(mut stream) = self.stream.take() {
            let goodbye =
                async { timeout(self.answer_limit, stream.write_all(frontend::TERMINATE)).await };
            let _ = self.runtime.block_on(goodbye);
        }
    }
}

/// Up to ReadyForQuery.
async fn read_response(stream: &mut AsyncStream, keeps_rows: bool) -> io::Result<Response> {
    let invalid = || io::Error::from(io::ErrorKind::InvalidData);
    let (mut response, mut kept, mut unread) = (Response::default(), 0, Vec::new());
    let mut buffer = vec![0; 16 << 10];
    loop {
        match stream.read(&mut buffer).await? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            length => unread.extend_from_slice(&buffer[..length]),
        }
        let mut rest = &unread[..];
        while let Some(Frame { tag, body }) = Frame::parse(rest).map_err(|_| invalid())? {
            rest = &rest[HEADER_LEN + body.len()..];
            match tag {
                b'Z' => return Ok(response),
                b'E' => {
                    let error = ServerMessage::parse(body).map_err(|_| invalid())?;
                    response.error = Some(error.sqlstate().to_owned());
                }
                b'T' | b'D' | b'C' if keeps_rows => {
                    kept += HEADER_LEN + body.len();
                    response.messages.push((tag, body.to_vec()));
                }
                _ => {}
            }
        }
        if kept > KEPT_MESSAGE_LIMIT {
            return Err(invalid());
        }
        unread.drain(..unread.len() - rest.len());
        // An endless result never blocks, and the time limit is looked at only between polls.
        tokio::task::consume_budget().await;
    }
}
