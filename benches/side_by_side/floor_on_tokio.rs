//! The floor's loop as one task on a tokio runtime, to show what the runtime would add to a worker.

use std::future::poll_fn;
use std::io::{ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Instant;

use tokio::io::Interest;

/// The connections that the runtime has found readable, and the task to tell.
#[derive(Default)]
struct Woken(Mutex<(Vec<usize>, Option<Waker>)>);

struct ConnectionWaker(Arc<Woken>, usize);

impl Wake for ConnectionWaker {
    fn wake(self: Arc<Self>) {
        let (connections, task) = &mut *self.0.0.lock().unwrap();
        connections.push(self.1);
        task.take().into_iter().for_each(Waker::wake);
    }
}

pub fn flat_out(
    streams: Vec<UnixStream>,
    query: &[u8],
    answer: &mut [u8],
    deadline: Instant,
) -> u64 {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap();
    runtime.block_on(async {
        let woken = Arc::new(Woken::default());
        let watch = |(index, stream): (usize, &UnixStream)| {
            stream.set_nonblocking(true).unwrap();
            let watched = tokio::net::UnixStream::from_std(stream.try_clone().unwrap()).unwrap();
            (
                watched,
                Waker::from(Arc::new(ConnectionWaker(woken.clone(), index))),
            )
        };
        let watched: Vec<_> = streams.iter().enumerate().map(watch).collect();
        let send = |index: usize| {
            let (stream, waker) = &watched[index];
            // The answer has been read whole, so the socket is empty without asking the kernel.
            let _ = stream.try_io(Interest::READABLE, || {
                Err::<(), _>(ErrorKind::WouldBlock.into())
            });
            assert!(
                stream
                    .poll_read_ready(&mut Context::from_waker(waker))
                    .is_pending()
            );
            (&streams[index]).write_all(query).unwrap();
        };
        (0..streams.len()).for_each(send);
        let (mut transactions, mut in_flight, mut batch) = (0, streams.len(), Vec::new());
        while in_flight > 0 {
            poll_fn(|cx| {
                let (connections, task) = &mut *woken.0.lock().unwrap();
                std::mem::swap(connections, &mut batch);
                *task = batch.is_empty().then(|| cx.waker().clone());
                if batch.is_empty() {
                    Poll::Pending
                } else {
                    Poll::Ready(())
                }
            })
            .await;
            let go_on = Instant::now() < deadline;
            for index in batch.drain(..) {
                (&streams[index]).read_exact(answer).unwrap();
                transactions += 1;
                if go_on {
                    send(index);
                } else {
                    in_flight -= 1;
                }
            }
        }
        transactions
    })
}
