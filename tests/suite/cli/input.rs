//! A signal ends a command that waits for its input.

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;

use nix::sys::signal::Signal;
use nix::sys::stat::Mode;

use crate::support::{rbench, wait_until};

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
