//! Connecting a socket.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, SocketAddr, UdpSocket};
use std::time::{Duration, Instant};

use nix::unistd::User;
use socket2::{Socket, TcpKeepalive};

use super::endpoint::Endpoint;
use super::error::{FailureKind, Fault, Next};
use super::{Connector, Io, Stream};
use crate::conninfo::TcpSettings;
use crate::{event, sys};

const FIRST_RETRY: Duration = Duration::from_millis(1);
const LONGEST_RETRY: Duration = Duration::from_millis(100);

/// A connection on its way.
pub enum Dial {
    NotStarted,
    InProgress,
    /// A Unix socket does not wait for room in the listen queue, and no event announces room.
    QueueFull {
        retry_at: Instant,
        pause: Duration,
    },
}

/// A socket with its options set.
pub fn open(connector: &Connector, endpoint: &Endpoint) -> Result<Stream, Fault> {
    let configured = || {
        let socket = sys::socket::open(endpoint.address.domain())
            .map_err(|error| Fault::io("could not create socket", &error))?;
        if let Some(server) = endpoint.address.as_socket() {
            let tcp = connector.settings.tcp.as_ref();
            configure(&socket, tcp.map_err(|text| Fault::other(text.as_str()))?)?;
            if let Some(source) = connector.next_source(server.ip()).map_err(Fault::other)? {
                bind(&socket, source)?;
            }
        }
        Ok(Stream::new(socket))
    };
    configured().map_err(|fault: Fault| fault.then(Next::Address))
}

fn configure(socket: &Socket, tcp: &TcpSettings) -> Result<(), Fault> {
    let check = |action, result: io::Result<()>| result.map_err(|error| Fault::io(action, &error));
    let no_delay = socket.set_tcp_nodelay(true);
    check("could not set socket to TCP no delay mode", no_delay)?;
    let keepalive = |name, with: TcpKeepalive| {
        let result = socket.set_tcp_keepalive(&with);
        result.map_err(|error| Fault::io(format_args!("setsockopt({name}) failed"), &error))
    };
    let seconds = |count: u32| Duration::from_secs(count.into());
    if tcp.keepalives {
        keepalive("SO_KEEPALIVE", TcpKeepalive::new())?;
    }
    if let Some(idle) = tcp.idle_seconds.map(seconds) {
        keepalive("TCP_KEEPIDLE", TcpKeepalive::new().with_time(idle))?;
    }
    if let Some(interval) = tcp.interval_seconds.map(seconds) {
        keepalive("TCP_KEEPINTVL", TcpKeepalive::new().with_interval(interval))?;
    }
    if let Some(count) = tcp.count {
        keepalive("TCP_KEEPCNT", TcpKeepalive::new().with_retries(count))?;
    }
    if let Some(limit) = tcp.user_timeout_ms {
        let result = sys::socket::set_user_timeout(socket, Duration::from_millis(limit.into()));
        check("setsockopt(TCP_USER_TIMEOUT) failed", result)?;
    }
    Ok(())
}

fn bind(socket: &Socket, source: IpAddr) -> Result<(), Fault> {
    sys::socket::defer_port_choice(socket);
    let result = socket.bind(&SocketAddr::new(source, 0).into());
    result.map_err(|error| match error.kind() {
        ErrorKind::AddrInUse => out_of_ports(&error),
        _ => Fault::io(format!("could not bind to source address {source}"), &error),
    })
}

impl Dial {
    /// Returns whether the socket is connected.
    pub fn advance(&mut self, stream: &mut Stream, to: &Endpoint, io: &Io) -> Result<bool, Fault> {
        if !matches!(self, Dial::InProgress) {
            match stream.socket.connect(&to.address) {
                Ok(()) => return Ok(true),
                Err(error) if error.raw_os_error() == Some(libc::EINPROGRESS) => {
                    *self = Dial::InProgress;
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock && to.address.is_unix() => {
                    self.back_off();
                    return Ok(false);
                }
                Err(error) => return Err(unreachable(to, &error)),
            }
        }
        // Over loopback the connection is made by now, and no event need be waited for.
        if stream.socket.peer_addr().is_ok() {
            return Ok(true);
        }
        match stream.socket.take_error() {
            Ok(None) => watch(stream, io, true).map(|()| false),
            Ok(Some(error)) | Err(error) => Err(unreachable(to, &error)),
        }
    }

    fn back_off(&mut self) {
        let pause = match self {
            Dial::QueueFull { pause, .. } => LONGEST_RETRY.min(*pause * 2),
            _ => FIRST_RETRY,
        };
        // Without jitter, a burst would come back all at once and leave the queue empty between.
        let retry_at = Instant::now() + pause.mul_f32(rand::random_range(0.5..1.0));
        *self = Dial::QueueFull { retry_at, pause };
    }
}

pub fn watch(stream: &mut Stream, io: &Io, writable: bool) -> Result<(), Fault> {
    let result = stream.want_write(io.registry, io.token, writable);
    result.map_err(|error| Fault::io("could not watch the socket", &error))
}

fn unreachable(endpoint: &Endpoint, error: &io::Error) -> Fault {
    let question = match endpoint.address.as_socket() {
        Some(server) if error.kind() == ErrorKind::AddrNotAvailable && has_route(server) => {
            return out_of_ports(error).then(Next::Address);
        }
        Some(_) => "Is the server running on that host and accepting TCP/IP connections?",
        None => "Is the server running locally and accepting connections on that socket?",
    };
    let text = format!("{}\n\t{question}", event::cause(error));
    Fault::new(FailureKind::of_io(error), text).then(Next::Address)
}

/// EADDRNOTAVAIL also comes from `::1` where IPv6 is off. Connecting over UDP, which sends
/// nothing and takes no TCP port, tells the two apart.
fn has_route(server: SocketAddr) -> bool {
    let any: IpAddr = match server {
        SocketAddr::V4(_) => [0u8; 4].into(),
        SocketAddr::V6(_) => [0u8; 16].into(),
    };
    UdpSocket::bind((any, 0)).is_ok_and(|probe| probe.connect(server).is_ok())
}

fn out_of_ports(error: &io::Error) -> Fault {
    let cause = event::cause(error);
    let text =
        format!("{cause}\n\tThe client has run out of local ports; the server is not at fault.");
    Fault::new(FailureKind::PortsExhausted, text)
}

/// `requirepeer`.
pub fn check_peer(connector: &Connector, stream: &Stream) -> Result<(), Fault> {
    let Some(wanted) = &connector.settings.require_peer else {
        return Ok(());
    };
    let uid = sys::socket::peer_user(&stream.socket)
        .map_err(|error| Fault::io("could not get peer credentials", &error))?;
    if connector.required_peer == Some(uid) {
        return Ok(());
    }
    Err(Fault::other(match User::from_uid(uid) {
        Ok(Some(User { name, .. })) => {
            format!("requirepeer specifies \"{wanted}\", but actual peer user name is \"{name}\"")
        }
        _ => format!("local user with ID {uid} does not exist"),
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_free_port_is_not_blamed_on_the_server() {
        let server = Endpoint {
            host: 0,
            name: "127.0.0.1".into(),
            port: 1,
            address: SocketAddr::from(([127, 0, 0, 1], 1)).into(),
            error_prefix: String::new(),
        };
        let kind = |code| unreachable(&server, &io::Error::from_raw_os_error(code)).kind;
        assert_eq!(kind(libc::EADDRNOTAVAIL), FailureKind::PortsExhausted);
        assert_eq!(kind(libc::ECONNREFUSED), FailureKind::Refused);
    }
}
