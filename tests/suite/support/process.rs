//! A program while it runs.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use nix::pty::{Winsize, openpty};
use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::{Pid, setsid};
use tempfile::TempDir;

use super::cleanup::Watched;
use super::command::Streams;
use super::{Output, holds_within};

/// All that a stream has delivered so far.
#[derive(Default)]
struct Capture {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: Option<JoinHandle<()>>,
}

impl Capture {
    fn of(mut stream: impl Read + Send + 'static) -> Self {
        let bytes = Arc::<Mutex<Vec<u8>>>::default();
        let sink = bytes.clone();
        let reader = thread::spawn(move || {
            let mut chunk = [0; 16384];
            while let Ok(length @ 1..) = stream.read(&mut chunk) {
                sink.lock().unwrap().extend(&chunk[..length]);
            }
        });
        Self {
            bytes,
            reader: Some(reader),
        }
    }

    fn has_ended(&self) -> bool {
        self.reader.as_ref().is_none_or(JoinHandle::is_finished)
    }

    fn bytes(&self) -> Vec<u8> {
        self.bytes.lock().unwrap().clone()
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes()).into_owned()
    }
}

/// A started program. Dropping it kills the program.
pub struct Running {
    pid: Pid,
    command_line: String,
    started: Instant,
    limit: Duration,
    stdout: Capture,
    stderr: Capture,
    terminal: Option<File>,
    sampled_peak_kb: u64,
    ended: Option<(ExitStatus, libc::rusage)>,
    dir: Arc<TempDir>,
    _watched: Watched,
}

fn attach_terminal(command: &mut Command) -> File {
    let size = Winsize {
        ws_row: 40,
        ws_col: 100,
        ws_xpixel: 0,
        ws_ypixel: 0,
    };
    let pty = openpty(&size, None).unwrap();
    let slave = || pty.slave.try_clone().unwrap();
    command.stdin(slave()).stdout(slave()).stderr(slave());
    // SAFETY: ioctl is async-signal-safe.
    unsafe {
        command.pre_exec(|| match libc::ioctl(0, libc::TIOCSCTTY as _, 0) {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        });
    }
    // Unlike the original, a clone is closed on exec.
    pty.master.try_clone().unwrap().into()
}

impl Running {
    pub(super) fn start(
        mut command: Command,
        streams: Streams,
        dir: TempDir,
        limit: Duration,
    ) -> Self {
        let words = [command.get_program()]
            .into_iter()
            .chain(command.get_args());
        let command_line = words
            .map(|word| word.to_string_lossy())
            .collect::<Vec<_>>()
            .join(" ");
        // SAFETY: setsid is async-signal-safe.
        unsafe { command.pre_exec(|| Ok(setsid().map(drop)?)) };
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let terminal = streams.terminal.then(|| attach_terminal(&mut command));
        if let Some(sink) = streams.stdout {
            command.stdout(sink);
        }
        let started = Instant::now();
        #[expect(
            clippy::zombie_processes,
            reason = "reaped by wait4, which reports resource use"
        )]
        let mut child = command
            .spawn()
            .unwrap_or_else(|e| panic!("cannot run {command_line}: {e}"));
        if let Some(mut stdin) = child.stdin.take() {
            thread::spawn(move || stdin.write_all(&streams.input));
        }
        let stdout = match &terminal {
            Some(terminal) => Capture::of(terminal.try_clone().unwrap()),
            None => child.stdout.take().map(Capture::of).unwrap_or_default(),
        };
        Self {
            pid: Pid::from_raw(child.id() as i32),
            command_line,
            started,
            limit,
            stdout,
            stderr: child.stderr.take().map(Capture::of).unwrap_or_default(),
            terminal,
            sampled_peak_kb: 0,
            ended: None,
            dir: Arc::new(dir),
            _watched: Watched::new(child.id() as i32, Signal::SIGKILL),
        }
    }

    pub fn pid(&self) -> i32 {
        self.pid.as_raw()
    }

    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    pub fn signal(&self, signal: Signal) {
        assert!(
            self.ended.is_none(),
            "{} has ended already",
            self.command_line
        );
        kill(self.pid, signal).unwrap();
    }

    /// Types on the program's terminal.
    pub fn type_text(&self, text: &str) {
        let mut terminal = self.terminal.as_ref().expect("not on a terminal");
        terminal.write_all(text.as_bytes()).unwrap();
    }

    /// What has been printed so far: stdout, then stderr.
    pub fn printed(&self) -> String {
        self.stdout.text() + &self.stderr.text()
    }

    /// Waits until `text` has been printed on either stream.
    #[track_caller]
    pub fn wait_for(&self, text: &str) {
        let seen = || self.printed().contains(text);
        holds_within(self.limit, || seen() || self.streams_have_ended());
        assert!(
            seen(),
            "{} never printed {text:?}:\n{}",
            self.command_line,
            self.printed()
        );
    }

    fn streams_have_ended(&self) -> bool {
        self.stdout.has_ended() && self.stderr.has_ended()
    }

    /// A field of /proc/PID/status that is counted in kB, such as `VmRSS`. Linux only.
    pub fn memory_kb(&self, field: &str) -> Option<u64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.pid)).ok()?;
        let line = status.lines().find(|line| line.starts_with(field))?;
        line.split_whitespace().nth(1)?.parse().ok()
    }

    pub fn has_ended(&mut self) -> bool {
        if self.ended.is_none() {
            self.sampled_peak_kb = self.memory_kb("VmHWM").unwrap_or(self.sampled_peak_kb);
            self.reap(libc::WNOHANG);
        }
        self.ended.is_some()
    }

    fn reap(&mut self, options: i32) {
        let mut status = 0;
        // SAFETY: rusage is plain data, and both pointers are valid for the call.
        unsafe {
            let mut usage = std::mem::zeroed();
            if libc::wait4(self.pid(), &mut status, options, &mut usage) > 0 {
                self.ended = Some((ExitStatus::from_raw(status), usage));
            }
        }
    }

    /// The kernel's figure includes what the child inherited from us before exec,
    /// so it is the program's own only when it exceeds ours.
    fn peak_kb(&self, usage: &libc::rusage) -> u64 {
        use nix::sys::resource::{UsageWho, getrusage};
        if cfg!(target_os = "macos") {
            usage.ru_maxrss as u64 / 1024
        } else if usage.ru_maxrss > getrusage(UsageWho::RUSAGE_SELF).unwrap().max_rss() {
            usage.ru_maxrss as u64
        } else {
            self.sampled_peak_kb
        }
    }

    #[track_caller]
    pub fn wait(mut self) -> Output {
        let left = self.limit.saturating_sub(self.started.elapsed());
        let in_time = holds_within(left, || self.has_ended());
        assert!(
            in_time,
            "{} ran over {:?}:\n{}",
            self.command_line,
            self.limit,
            self.printed()
        );
        let elapsed = self.started.elapsed();
        // A process that it left behind may keep the streams open.
        holds_within(Duration::from_secs(5), || self.streams_have_ended());
        let (status, usage) = self.ended.unwrap();
        let time = |t: libc::timeval| Duration::new(t.tv_sec as u64, t.tv_usec as u32 * 1000);
        let mut stdout = self.stdout.text();
        if self.terminal.is_some() {
            stdout = stdout.replace("\r\n", "\n");
        }
        Output {
            code: status.code(),
            signal: status.signal(),
            stdout,
            stderr: self.stderr.text(),
            stdout_bytes: self.stdout.bytes(),
            stderr_bytes: self.stderr.bytes(),
            pid: self.pid(),
            elapsed,
            cpu: time(usage.ru_utime) + time(usage.ru_stime),
            peak_rss_kb: self.peak_kb(&usage),
            command_line: self.command_line.clone(),
            dir: self.dir.clone(),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if self.ended.is_none() {
            let _ = killpg(self.pid, Signal::SIGKILL);
            self.reap(0);
        }
    }
}
