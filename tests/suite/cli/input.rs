//! A signal ends a command that waits for its input, or for a reader.

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;

use nix::sys::signal::Signal;
use nix::sys::stat::Mode;

use crate::support::{Mock, Reply, Running, rbench, wait_until};

#[test]
fn a_signal_ends_a_command_that_waits_for_a_fifo() {
    for words in [
        "merge fifo",
        "report fifo",
        "check fifo",
        "check feeding.sql",
        "-f fifo",
        "-f feeding.sql",
        "storm --burst 1 --bystanders 1 --bystander-file fifo",
        "sweep --plan fifo",
        "sweep --setup fifo",
        "sweep --vary workload=./fifo",
    ] {
        let command = rbench().file("feeding.sql", "\\feed rows 'fifo' random\nSELECT 1;");
        let fifo = command.dir().join("fifo");
        nix::unistd::mkfifo(&fifo, Mode::S_IRWXU).unwrap();
        let running = command.words(words).spawn();
        // This succeeds only once there is a reader, which then waits for as long as it is open.
        let mut writer = None;
        wait_until(words, || {
            let mut options = File::options();
            writer = (options
                .write(true)
                .custom_flags(libc::O_NONBLOCK)
                .open(&fifo))
            .ok();
            writer.is_some()
        });
        running.signal(Signal::SIGTERM);
        running.wait().exits(143);
    }
}

#[test]
fn an_interrupt_ends_a_command_that_waits_for_stdin() {
    for words in ["merge -", "report -", "check -", "-f -", "sweep --plan -"] {
        // The seed is announced once signals are caught, and before anything is read.
        let command = rbench().env("PGBENCH_RANDOM_SEED", "1").words(words);
        let running = command.on_terminal().spawn();
        running.wait_for("setting random seed");
        running.type_text("\x03");
        running.wait().exits(130);
    }
}

/// A run that has ended, and whose HTML waits for a reader.
fn writing_to_a_fifo(server: &Mock) -> Running {
    let command = rbench().on(server).script("SELECT 1;");
    nix::unistd::mkfifo(&command.dir().join("fifo"), Mode::S_IRWXU).unwrap();
    let running = command.words("-n -t 3 --json=r.json --html=fifo").spawn();
    wait_until("the run has ended", || {
        running.dir().join("r.json").exists()
    });
    running
}

#[test]
fn a_result_waits_for_the_reader_of_a_fifo_until_a_signal() {
    let server = Mock::answering(|_| Reply::ok());
    let running = writing_to_a_fifo(&server);
    let page = std::fs::read_to_string(running.dir().join("fifo")).unwrap();
    assert!(page.trim_end().ends_with("</html>"), "{page}");
    running.wait().succeeds();

    let running = writing_to_a_fifo(&server);
    running.signal(Signal::SIGINT);
    let output = running.wait();
    output.stderr_has("\"fifo\": interrupted while waiting for a reader");
    assert_eq!(output.processed(), 3);
    assert_ne!(output.code, Some(0));
}
