//! Connecting a socket.

use std::io::{self, ErrorKind, Write};
use std::net::{IpAddr, SocketAddr, UdpSocket};
use std::time::Duration;

use nix::unistd::User;
use socket2::{Socket, TcpKeepalive};
use tokio::io::Interest;

use super::channel::{Channel, Trace};
use super::config::Config;
use super::endpoint::Endpoint;
use super::error::{FailureKind, Fault, Next};
use super::phases::ConnectPhase;
use super::stream::Stream;
use crate::base::{event, sys};
use crate::postgres::conninfo::TcpSettings;

const FIRST_RETRY: Duration = Duration::from_millis(1);
const LONGEST_RETRY: Duration = Duration::from_millis(100);

/// Connects, and sends `opening`. The stopwatch's last lap ends just before that.
pub async fn dial<'a>(
    config: &'a Config,
    endpoint: &'a Endpoint,
    opening: &[u8],
    trace: &'a mut Trace,
) -> Result<Channel<'a>, Fault> {
    let socket = open(config, endpoint).map_err(|fault| fault.then(Next::Address))?;
    let failed = |error| unreachable(endpoint, &error);
    let is_connected = start_connecting(&socket, endpoint).await.map_err(failed)?;
    let mut channel = Channel::new(Stream::new(socket), config, endpoint, trace);
    channel.trace.stopwatch.begin(ConnectPhase::Socket);
    let sent = match is_connected {
        true => 0,
        false => send_once_connected(&mut channel, opening)
            .await
            .map_err(failed)?,
    };
    if let Err(text) = &config.settings.connect_timeout {
        return Err(Fault::other(text.as_str()));
    }
    if endpoint.address.is_unix() {
        check_peer(config, &channel.io.stream)?;
    }
    channel.send(&opening[sent..]).await?;
    // A server must fork before it answers. After a wait to connect, an event may be used up.
    if is_connected {
        channel.io.wait_before_next_read();
    }
    Ok(channel)
}

/// Returns whether the connection is made already, as it is over a Unix socket.
async fn start_connecting(socket: &Socket, endpoint: &Endpoint) -> io::Result<bool> {
    let mut pause = FIRST_RETRY;
    loop {
        match socket.connect(&endpoint.address) {
            Err(error) if error.raw_os_error() == Some(libc::EINPROGRESS) => return Ok(false),
            // The listen queue is full, and no event announces room in it.
            Err(error) if error.kind() == ErrorKind::WouldBlock && endpoint.address.is_unix() => {}
            result => return result.map(|()| true),
        }
        // Without jitter, a burst would come back all at once and leave the queue empty between.
        Box::pin(tokio::time::sleep(
            pause.mul_f32(rand::random_range(0.5..1.0)),
        ))
        .await;
        pause = LONGEST_RETRY.min(pause * 2);
    }
}

/// A write tells how connecting went, and over loopback it goes through at once.
async fn send_once_connected(channel: &mut Channel<'_>, bytes: &[u8]) -> io::Result<usize> {
    loop {
        match channel.io.stream.write(bytes) {
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::WouldBlock | ErrorKind::NotConnected
                ) => {}
            result => return result,
        }
        channel.io.ready(Interest::WRITABLE).await?;
        if let Some(error) = channel.io.stream.socket.take_error()? {
            return Err(error);
        }
        channel.trace.stopwatch.begin(ConnectPhase::Socket);
    }
}

/// A socket with its options set.
fn open(config: &Config, endpoint: &Endpoint) -> Result<Socket, Fault> {
    let socket = sys::socket::open(endpoint.address.domain())
        .map_err(|error| Fault::io("could not create socket", &error))?;
    if let Some(server) = endpoint.address.as_socket() {
        let tcp = config.settings.tcp.as_ref();
        configure(&socket, tcp.map_err(|text| Fault::other(text.as_str()))?)?;
        if let Some(source) = config.next_source(server.ip()).map_err(Fault::other)? {
            bind(&socket, source)?;
        }
    }
    Ok(socket)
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
fn check_peer(config: &Config, stream: &Stream) -> Result<(), Fault> {
    let Some(wanted) = &config.settings.require_peer else {
        return Ok(());
    };
    let uid = sys::socket::peer_user(&stream.socket)
        .map_err(|error| Fault::io("could not get peer credentials", &error))?;
    if config.required_peer == Some(uid) {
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
            server: "".into(),
            error_prefix: String::new(),
        };
        let kind = |code| unreachable(&server, &io::Error::from_raw_os_error(code)).kind;
        assert_eq!(kind(libc::EADDRNOTAVAIL), FailureKind::PortsExhausted);
        assert_eq!(kind(libc::ECONNREFUSED), FailureKind::Refused);
    }
}
