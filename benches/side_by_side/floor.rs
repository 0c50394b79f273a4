//! The least that a client can do: an epoll loop that receives an answer and sends a fixed query.
//! It runs as a process of its own, so that it is measured just as the others are.

use std::env;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token};

use crate::null_server::simple_answer;
use crate::support::{Cmd, program, wire};

pub const SUBCOMMAND: &str = "--be-the-floor";

pub fn command(clients: u64, seconds: u32) -> Cmd {
    program(env::current_exe().unwrap()).words(format!("{SUBCOMMAND} {clients} {seconds}"))
}

pub fn run(args: &[String]) {
    let [clients, seconds] = [0, 1].map(|index| args[index].parse::<usize>().unwrap());
    let deadline = Instant::now() + Duration::from_secs(seconds as u64);
    let [host, port] = ["PGHOST", "PGPORT"].map(|name| env::var(name).unwrap());
    let transactions = if host.starts_with('/') {
        let connect = || UnixStream::connect(format!("{host}/.s.PGSQL.{port}")).unwrap();
        drive((0..clients).map(|_| log_in(connect())).collect(), deadline)
    } else {
        let connect = || TcpStream::connect(format!("{host}:{port}")).unwrap();
        let streams: Vec<_> = (0..clients).map(|_| log_in(connect())).collect();
        streams
            .iter()
            .for_each(|stream| stream.set_nodelay(true).unwrap());
        drive(streams, deadline)
    };
    println!("number of transactions actually processed: {transactions}");
}

fn log_in<S: Read + Write>(mut stream: S) -> S {
    let untagged = &wire::message(0, b"\0\x03\0\0user\0postgres\0\0")[1..];
    stream.write_all(untagged).unwrap();
    while wire::read_message(&mut stream).unwrap().0 != b'Z' {}
    stream
}

fn drive<S: Read + Write + AsRawFd>(mut streams: Vec<S>, deadline: Instant) -> u64 {
    let query = wire::message(
        b'Q',
        b"SELECT abalance FROM pgbench_accounts WHERE aid = 54321;\0",
    );
    // Each answer is sent in one piece, so one receive takes all of it.
    let mut answer = simple_answer();
    let mut poll = Poll::new().unwrap();
    for (index, stream) in streams.iter_mut().enumerate() {
        let source = &mut SourceFd(&stream.as_raw_fd());
        poll.registry()
            .register(source, Token(index), Interest::READABLE)
            .unwrap();
        stream.write_all(&query).unwrap();
    }
    let mut events = Events::with_capacity(1024);
    let (mut transactions, mut in_flight) = (0, streams.len());
    while in_flight > 0 {
        poll.poll(&mut events, None).unwrap();
        let go_on = Instant::now() < deadline;
        for event in &events {
            let stream = &mut streams[event.token().0];
            stream.read_exact(&mut answer).unwrap();
            transactions += 1;
            if go_on {
                stream.write_all(&query).unwrap();
            } else {
                in_flight -= 1;
            }
        }
    }
    transactions
}
