//! Writes that fail, and limits of the process.

use std::fs::File;

use nix::sys::resource::Resource;

use super::{log_lines, recorded};
use crate::support::{Mock, rbench};

#[test]
fn an_unwritable_result_is_refused_before_connecting() {
    let mock = Mock::builder().start();
    for (path, cause) in [
        ("missing/r.json", "No such file"),
        (".", "Is a directory"),
        ("script.sql/r.json", "Not a directory"),
        ("", "No such file"),
    ] {
        let output = rbench()
            .on(&mock)
            .script("SELECT 1;")
            .arg(format!("--json={path}"))
            .run();
        output
            .exits(1)
            .stderr_has(&format!("could not write file \"{path}\": {cause}"));
    }
    assert_eq!(mock.connections(), 0);
}

#[test]
fn a_full_disk_under_the_log_is_an_error_and_the_report_survives() {
    let mock = Mock::builder().start();
    let command = rbench()
        .on(&mock)
        .script("\\set n 1")
        .words("-n -t 30000 -l");
    let output = command
        .limit(Resource::RLIMIT_FSIZE, 300_000, 300_000)
        .run();
    output
        .exits(1)
        .stderr_has("could not write logfile")
        .stderr_has("File too large")
        .stdout_has("30000/30000");
    assert!(log_lines(&output).iter().all(|line| line.len() == 6));
}

#[test]
fn a_result_that_cannot_be_written_leaves_the_old_one() {
    let mock = Mock::builder().start();
    let command = recorded(&mock, "SELECT 1;", "").file("result.json", "old");
    let output = command.limit(Resource::RLIMIT_FSIZE, 2_000, 2_000).run();
    output
        .exits(1)
        .stderr_has("could not write file \"result.json\": File too large")
        .stdout_has("tps = ");
    assert_eq!(output.file("result.json"), "old");
    assert_eq!(output.files(".rbench"), []);
}

#[test]
fn a_full_or_closed_stdout_is_an_error() {
    let mock = Mock::builder().start();
    let full = File::create("/dev/full").unwrap();
    let output = recorded(&mock, "SELECT 1;", "--json=-").stdout(full).run();
    output
        .exits(1)
        .stderr_has("could not write to standard output: No space left on device");

    let (mut reader, writer) = std::io::pipe().unwrap();
    let running = recorded(&mock, "\\sleep 100 ms", "").stdout(writer).spawn();
    std::io::Read::read_exact(&mut reader, &mut [0]).unwrap();
    drop(reader);
    let output = running.wait();
    output.exits(1).stderr_has("Broken pipe").lacks("panicked");
    assert_eq!(
        output.result("result.json")["transactions"]["succeeded"],
        10
    );
}

#[test]
fn the_soft_descriptor_limit_is_raised_and_the_hard_one_is_named() {
    let mock = Mock::builder().start();
    let run = |hard: u64| {
        recorded(&mock, "SELECT 1;", "-c 60 -j 20 -t 1 -l")
            .limit(Resource::RLIMIT_NOFILE, 20, hard)
            .run()
    };
    run(1024).succeeds().stdout_has("60/60");
    run(70)
        .exits(1)
        .stderr_has("open files, but system limit is 70");
}
