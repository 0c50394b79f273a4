//! A proxy that records what clients send.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex};
use std::thread;

use super::backend::{GSS_REQUEST, SSL_REQUEST, read_message, read_packet, request_code, strings};
use super::listener::Listener;
use super::{Endpoint, Target, wait_until};

/// What one connection's client sent.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Recording {
    /// The start-up packet, without its length.
    pub startup: Vec<u8>,
    /// Everything after it.
    pub bytes: Vec<u8>,
}

impl Recording {
    pub fn parameters(&self) -> BTreeMap<String, String> {
        let words: Vec<_> = strings(&self.startup[4..]).collect();
        let pairs = words.chunks_exact(2).take_while(|pair| !pair[0].is_empty());
        pairs
            .map(|pair| (pair[0].clone(), pair[1].clone()))
            .collect()
    }

    /// One readable line a message: its tag, a space, and its body with escapes.
    pub fn messages(&self) -> Vec<String> {
        let mut rest = &self.bytes[..];
        std::iter::from_fn(|| read_message(&mut rest).ok())
            .map(|(tag, body)| format!("{} {}", tag as char, body.escape_ascii()))
            .collect()
    }
}

/// Listens on TCP, declines TLS, and passes everything else to a server's Unix socket.
pub struct Proxy {
    listener: Listener,
    server: Endpoint,
    /// In order of arrival; `None` while the connection is open.
    recordings: Arc<Mutex<Vec<Option<Recording>>>>,
}

impl Proxy {
    pub fn start(server: &impl Target) -> Self {
        let server = server.endpoint();
        let socket = format!("{}/.s.PGSQL.{}", server.host, server.port);
        let recordings = Arc::<Mutex<Vec<_>>>::default();
        let shared = recordings.clone();
        let listener = Listener::start(move |mut client| {
            let startup = read_startup(&mut client)?;
            let index = {
                let mut recordings = shared.lock().unwrap();
                recordings.push(None);
                recordings.len() - 1
            };
            let mut recording = Recording {
                startup,
                bytes: Vec::new(),
            };
            let result = relay(client, &socket, &mut recording);
            shared.lock().unwrap()[index] = Some(recording);
            result
        });
        Self {
            listener,
            server,
            recordings,
        }
    }

    /// Waits for every connection to close, and takes the recordings in order of arrival.
    pub fn take(&self) -> Vec<Recording> {
        let all_closed = || self.recordings.lock().unwrap().iter().all(Option::is_some);
        wait_until("the proxy's clients have left", all_closed);
        self.recordings
            .lock()
            .unwrap()
            .drain(..)
            .flatten()
            .collect()
    }
}

fn read_startup(client: &mut TcpStream) -> io::Result<Vec<u8>> {
    loop {
        let packet = read_packet(client)?;
        match request_code(&packet) {
            SSL_REQUEST | GSS_REQUEST => client.write_all(b"N")?,
            _ => return Ok(packet),
        }
    }
}

fn relay(mut client: TcpStream, socket: &str, recording: &mut Recording) -> io::Result<()> {
    let mut server = UnixStream::connect(socket)?;
    server.write_all(&(recording.startup.len() as u32 + 4).to_be_bytes())?;
    server.write_all(&recording.startup)?;
    let (mut from_server, mut to_client) = (server.try_clone()?, client.try_clone()?);
    thread::spawn(move || {
        let mut chunk = [0; 16384];
        while let Ok(length @ 1..) = from_server.read(&mut chunk) {
            let _ = to_client.write_all(&chunk[..length]);
        }
        to_client.shutdown(Shutdown::Write)
    });
    let mut chunk = [0; 16384];
    while let Ok(length @ 1..) = client.read(&mut chunk) {
        recording.bytes.extend(&chunk[..length]);
        // What a client says to a server that has left is recorded too.
        let _ = server.write_all(&chunk[..length]);
    }
    server.shutdown(Shutdown::Write)
}

impl Target for Proxy {
    fn endpoint(&self) -> Endpoint {
        Endpoint {
            port: self.listener.port,
            ..self.server.tcp()
        }
    }
}
