//! A scriptable server, for faults and known delays.
//!
//! ```ignore
//! let mock = Mock::answering(|query| match query.number {
//!     5 => Reply::error("40001", "try again").after(Duration::from_millis(50)),
//!     9 => Reply::raw(b"D\0\0").then_hang_up(),
//!     _ => Reply::ok(),
//! });
//! ```

use std::collections::HashMap;
use std::io::{self, BufReader, Read, Write};
use std::net::TcpStream;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread::sleep;
use std::time::Duration;

use openssl::ssl::SslAcceptor;

use super::backend::*;
use super::listener::Listener;
use super::{Certificate, Endpoint, Target};

/// A simple query, or an Execute. All counts start at 0.
pub struct Query<'a> {
    pub sql: &'a str,
    /// Among all connections.
    pub number: usize,
    pub connection: usize,
    pub number_on_connection: usize,
}

#[derive(Clone, Default)]
pub struct Reply {
    delay: Duration,
    bytes: Vec<u8>,
    has_rows: bool,
    failed: bool,
    then: Then,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Then {
    #[default]
    GoOn,
    FallSilent,
    HangUp,
}

impl Reply {
    /// One row with the value 1.
    pub fn ok() -> Self {
        Self::rows(&["value"], &[&["1"]])
    }

    pub fn rows(columns: &[&str], rows: &[&[&str]]) -> Self {
        let mut bytes = row_description(columns);
        bytes.extend(rows.iter().flat_map(|row| data_row(row)));
        bytes.extend(command_complete(&format!("SELECT {}", rows.len())));
        Self {
            bytes,
            has_rows: true,
            ..Self::default()
        }
    }

    /// Success without rows, such as `UPDATE 0`.
    pub fn tag(tag: &str) -> Self {
        Self {
            bytes: command_complete(tag),
            ..Self::default()
        }
    }

    pub fn error(sqlstate: &str, text: &str) -> Self {
        Self {
            bytes: error("ERROR", sqlstate, text),
            failed: true,
            ..Self::default()
        }
    }

    /// A FATAL error, and the end of the connection.
    pub fn fatal(sqlstate: &str, text: &str) -> Self {
        Self::raw(error("FATAL", sqlstate, text)).then_hang_up()
    }

    /// These bytes, and then nothing more while the connection stays open.
    pub fn raw(bytes: impl AsRef<[u8]>) -> Self {
        Self {
            bytes: bytes.as_ref().into(),
            then: Then::FallSilent,
            ..Self::default()
        }
    }

    pub fn silence() -> Self {
        Self::raw(b"")
    }

    pub fn hang_up() -> Self {
        Self::silence().then_hang_up()
    }

    pub fn after(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    pub fn then_hang_up(self) -> Self {
        Self {
            then: Then::HangUp,
            ..self
        }
    }
}

/// The parts of connecting that a server can be slow in.
#[derive(Clone, Copy)]
pub enum Phase {
    /// Before the handshake; needs [`MockBuilder::tls`].
    Tls,
    /// Before AuthenticationOk.
    Authentication,
    /// Between AuthenticationOk and ReadyForQuery.
    BackendReady,
}

type OnQuery = Box<dyn Fn(&Query) -> Reply + Send + Sync>;
type OnConnect = Box<dyn Fn(usize) -> Option<Reply> + Send + Sync>;

#[derive(Default)]
pub struct MockBuilder {
    on_query: Option<OnQuery>,
    on_connect: Option<OnConnect>,
    on_disconnect: Option<Box<dyn Fn(usize) + Send + Sync>>,
    delays: [Duration; 3],
    tls: Option<SslAcceptor>,
}

impl MockBuilder {
    /// Called on the connection's own thread, so it may also block.
    pub fn on_query(self, reply: impl Fn(&Query) -> Reply + Send + Sync + 'static) -> Self {
        Self {
            on_query: Some(Box::new(reply)),
            ..self
        }
    }

    /// Given the connection's number, `Some` answers its start-up packet in place of a session.
    pub fn on_connect(
        self,
        reply: impl Fn(usize) -> Option<Reply> + Send + Sync + 'static,
    ) -> Self {
        Self {
            on_connect: Some(Box::new(reply)),
            ..self
        }
    }

    /// Given the number of each session that has ended.
    pub fn on_disconnect(self, note: impl Fn(usize) + Send + Sync + 'static) -> Self {
        Self {
            on_disconnect: Some(Box::new(note)),
            ..self
        }
    }

    pub fn delay(mut self, phase: Phase, delay: Duration) -> Self {
        self.delays[phase as usize] = delay;
        self
    }

    pub fn tls(self) -> Self {
        Self {
            tls: Some(Certificate::self_signed().acceptor()),
            ..self
        }
    }

    pub fn start(self) -> Mock {
        let shared = Arc::new(Shared {
            script: self,
            ..Shared::default()
        });
        let served = shared.clone();
        Mock {
            listener: Listener::start(move |stream| served.negotiate(stream)),
            shared,
        }
    }
}

/// Listens on TCP and trusts everyone. Use it with `-n` and a script: it has no tables.
pub struct Mock {
    listener: Listener,
    shared: Arc<Shared>,
}

impl Mock {
    pub fn builder() -> MockBuilder {
        MockBuilder::default()
    }

    pub fn answering(reply: impl Fn(&Query) -> Reply + Send + Sync + 'static) -> Self {
        Self::builder().on_query(reply).start()
    }

    /// The text of every query so far.
    pub fn queries(&self) -> Vec<String> {
        self.shared.queries.lock().unwrap().clone()
    }

    /// How many queries so far contain `text`.
    pub fn queries_with(&self, text: &str) -> usize {
        self.shared
            .queries
            .lock()
            .unwrap()
            .iter()
            .filter(|sql| sql.contains(text))
            .count()
    }

    /// Start-up packets so far; the first is usually the control connection's.
    pub fn connections(&self) -> usize {
        self.shared.connections.load(SeqCst)
    }

    /// Cancel requests so far. They have no effect.
    pub fn cancels(&self) -> usize {
        self.shared.cancels.load(SeqCst)
    }
}

impl Target for Mock {
    fn endpoint(&self) -> Endpoint {
        Endpoint::new("127.0.0.1", self.listener.port)
    }
}

#[derive(Default)]
struct Shared {
    script: MockBuilder,
    queries: Mutex<Vec<String>>,
    connections: AtomicUsize,
    cancels: AtomicUsize,
}

impl Shared {
    fn pause(&self, phase: Phase) {
        sleep(self.script.delays[phase as usize]);
    }

    fn negotiate(&self, mut stream: TcpStream) -> io::Result<()> {
        loop {
            let code = request_code(&read_packet(&mut stream)?);
            match (code, &self.script.tls) {
                (SSL_REQUEST, Some(acceptor)) => {
                    self.pause(Phase::Tls);
                    stream.write_all(b"S")?;
                    let mut stream = acceptor
                        .accept(stream)
                        .map_err(|e| io::Error::other(e.to_string()))?;
                    let code = request_code(&read_packet(&mut stream)?);
                    return self.greet(code, stream);
                }
                (SSL_REQUEST | GSS_REQUEST, _) => stream.write_all(b"N")?,
                _ => return self.greet(code, stream),
            }
        }
    }

    fn greet(&self, code: u32, stream: impl Read + Write) -> io::Result<()> {
        if code == CANCEL_REQUEST {
            self.cancels.fetch_add(1, SeqCst);
            return Ok(());
        }
        let mut session = Session {
            shared: self,
            stream: BufReader::new(stream),
            pending: Vec::new(),
            number: self.connections.fetch_add(1, SeqCst),
            queries: 0,
            status: b'I',
        };
        if let Some(reply) = self
            .script
            .on_connect
            .as_ref()
            .and_then(|f| f(session.number))
        {
            return session.send(&reply).and_then(|()| session.flush());
        }
        self.pause(Phase::Authentication);
        session.stream.get_mut().write_all(&authentication_ok())?;
        self.pause(Phase::BackendReady);
        session.stream.get_mut().write_all(&session_start())?;
        let served = session.serve();
        if let Some(note) = &self.script.on_disconnect {
            note(session.number);
        }
        served
    }
}

struct Session<'a, S> {
    shared: &'a Shared,
    stream: BufReader<S>,
    pending: Vec<u8>,
    number: usize,
    queries: usize,
    status: u8,
}

impl<S: Read + Write> Session<'_, S> {
    fn serve(&mut self) -> io::Result<()> {
        let mut statements = HashMap::new();
        let mut portal = String::new();
        let mut skipping_to_sync = false;
        loop {
            let (tag, body) = read_message(&mut self.stream)?;
            let mut words = strings(&body);
            let mut word = || words.next().unwrap_or_default();
            match tag {
                b'X' => return Ok(()),
                b'Q' | b'S' => {
                    if tag == b'Q' {
                        let reply = self.reply_to(&word());
                        self.send(&reply)?;
                    }
                    skipping_to_sync = false;
                    self.pending.extend(ready(self.status));
                    self.flush()?;
                }
                b'H' => self.flush()?,
                _ if skipping_to_sync => {}
                b'P' => {
                    statements.insert(word(), word());
                    self.pending.extend(message(b'1', b""));
                }
                b'B' => {
                    let (_portal, statement) = (word(), word());
                    portal = statements.get(&statement).cloned().unwrap_or_default();
                    self.pending.extend(message(b'2', b""));
                }
                // Describe is answered along with the Execute that follows it.
                b'E' => {
                    let reply = self.reply_to(&portal);
                    if !reply.has_rows {
                        self.pending.extend(message(b'n', b""));
                    }
                    skipping_to_sync = reply.failed;
                    self.send(&reply)?;
                }
                _ => {}
            }
        }
    }

    fn reply_to(&mut self, sql: &str) -> Reply {
        let number = {
            let mut queries = self.shared.queries.lock().unwrap();
            queries.push(sql.into());
            queries.len() - 1
        };
        let query = Query {
            sql,
            number,
            connection: self.number,
            number_on_connection: self.queries,
        };
        self.queries += 1;
        let reply = self
            .shared
            .script
            .on_query
            .as_ref()
            .map_or_else(Reply::ok, |f| f(&query));
        let verb = sql
            .split([' ', ';'])
            .next()
            .unwrap_or_default()
            .to_uppercase();
        self.status = match (verb.as_str(), self.status) {
            ("COMMIT" | "END" | "ROLLBACK", _) => b'I',
            (_, b'T') if reply.failed => b'E',
            ("BEGIN", _) if !reply.failed => b'T',
            (_, status) => status,
        };
        reply
    }

    /// An error means that the session is over.
    fn send(&mut self, reply: &Reply) -> io::Result<()> {
        sleep(reply.delay);
        self.pending.extend(&reply.bytes);
        if reply.then == Then::GoOn {
            return Ok(());
        }
        self.flush()?;
        if reply.then == Then::FallSilent {
            io::copy(&mut self.stream, &mut io::sink())?;
        }
        Err(io::ErrorKind::ConnectionAborted.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stream
            .get_mut()
            .write_all(&std::mem::take(&mut self.pending))
    }
}
