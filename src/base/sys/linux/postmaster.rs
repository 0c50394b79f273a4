//! The processes of a PostgreSQL server on this machine.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use nix::time::{ClockId, clock_getcpuclockid};
use nix::unistd::Pid;
use procfs_core::FromRead;
use procfs_core::process::{
    Io, MMPermissions, MMapPath, MemoryMap, MemoryMaps, Schedstat, Stat, StatFlags, Status,
};

use super::proc::{all_processes, children, own_pid, stat, ticks_per_second};
use crate::base::sys::readings::CpuReading;

/// A reading is repeated if a process ends during it, as many do at the end of a run.
const MOST_READINGS: usize = 500;
const READINGS_WITHOUT_PAUSE: usize = 10;
const PAUSE: Duration = Duration::from_millis(1);

/// The parent of all of a server's other processes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Postmaster {
    pid: i32,
    /// Tells it from a later process with the same id.
    started: u64,
}

impl Postmaster {
    /// For a server that this process started.
    pub fn with_pid(pid: i32) -> Option<Postmaster> {
        let started = stat(pid)?.starttime;
        Some(Postmaster { pid, started })
    }

    /// From the id that a log-in gave, which began `age_us` ago and is still connected. The server
    /// is on this machine if a `postgres` process with that id has started here since.
    pub fn of_backend(pid: i32, age_us: i64) -> Option<Postmaster> {
        let uptime = Duration::from(ClockId::CLOCK_BOOTTIME.now().ok()?).as_secs_f64();
        let earliest = ((uptime - age_us as f64 / 1e6) * ticks_per_second() as f64) as u64;
        let is_new_backend = |stat: &Stat| is_postgres(stat) && stat.starttime + 1 >= earliest;
        let backend = (stat(pid).filter(is_new_backend)).or_else(|| {
            // A server in a container knows its processes by other ids.
            let new = all_processes().filter(is_new_backend);
            let mut found = new.filter(|stat| own_pid(stat.pid) == Some(pid));
            found.next().filter(|_| found.next().is_none())
        })?;
        let parent = stat(backend.ppid).filter(is_postgres)?;
        Postmaster::with_pid(parent.pid)
    }

    pub fn pid(&self) -> i32 {
        self.pid
    }

    pub fn program(&self) -> PathBuf {
        format!("/proc/{}/exe", self.pid).into()
    }

    /// The files whose code it has mapped, its program first, each with the offset where that ends.
    pub fn code(&self) -> Vec<(PathBuf, u64)> {
        let maps = MemoryMaps::from_file(format!("/proc/{}/maps", self.pid));
        let maps = maps.into_iter().flatten();
        let code = maps.filter(|map| map.perms.contains(MMPermissions::EXECUTE));
        let file = |map: MemoryMap| match map.pathname {
            MMapPath::Path(path) => Some((path, map.offset + map.address.1 - map.address.0)),
            _ => None,
        };
        code.filter_map(file).collect()
    }

    /// Its own id and those of its children.
    pub fn processes(&self) -> Vec<i32> {
        [vec![self.pid], children(self.pid)].concat()
    }

    /// Whether one of its children has begun to exit, and it has not collected that one yet.
    pub fn has_exiting_child(&self) -> bool {
        let mut stats = children(self.pid).into_iter().filter_map(stat);
        stats.any(|child| child.flags & StatFlags::PF_EXITING.bits() != 0)
    }

    /// The sum of the most private memory that each of its living processes has had.
    pub fn peak_memory_bytes(&self) -> u64 {
        let of_process = |pid| {
            let status = Status::from_file(format!("/proc/{pid}/status")).ok()?;
            // The kernel keeps the peak only of all kinds of memory together. The other kinds only grow.
            let private_kb = status
                .vmhwm?
                .saturating_sub(status.rssfile? + status.rssshmem?);
            Some(1024 * private_kb.max(status.rssanon?))
        };
        self.processes().into_iter().filter_map(of_process).sum()
    }

    /// What its processes have read from storage, and not from the page cache.
    pub fn bytes_read(&self) -> Option<u64> {
        let of_process = |pid| Some(Io::from_file(format!("/proc/{pid}/io")).ok()?.read_bytes);
        // Its own count includes the children that have ended.
        Some(
            of_process(self.pid)?
                + children(self.pid)
                    .into_iter()
                    .filter_map(of_process)
                    .sum::<u64>(),
        )
    }

    /// `None` once the server has stopped.
    pub fn cpu(&self) -> Option<CpuReading> {
        let own_stat = || stat(self.pid).filter(|stat| stat.starttime == self.started);
        let tick_s = 1.0 / ticks_per_second() as f64;
        for reading in 0..MOST_READINGS {
            let before = own_stat()?;
            let running: Option<f64> = self.processes().into_iter().map(cpu_s).sum();
            // A child's time and page faults pass to its parent when that collects it.
            if let (Some(running), true) = (running, own_stat()?.cminflt == before.cminflt) {
                return Some(CpuReading {
                    seconds: running + (before.cutime + before.cstime) as f64 * tick_s,
                    ended_mark: before.cminflt,
                    ended_resolution_s: 2.0 * tick_s,
                });
            }
            if reading >= READINGS_WITHOUT_PAUSE {
                thread::sleep(PAUSE);
            }
        }
        None
    }
}

/// A process's scheduler statistics. The file stays open, since opening costs more than reading.
pub struct CoreClock(File);

impl CoreClock {
    pub fn of(pid: i32) -> Option<CoreClock> {
        File::open(format!("/proc/{pid}/schedstat"))
            .ok()
            .map(CoreClock)
    }

    /// The seconds on a core, and the seconds spent waiting for one.
    pub fn read(&self) -> Option<[f64; 2]> {
        let mut line = [0; 64];
        let length = self.0.read_at(&mut line, 0).ok()?;
        let times = Schedstat::from_read(&line[..length]).ok()?;
        Some([times.sum_exec_runtime, times.run_delay].map(|ns| ns as f64 / 1e9))
    }
}

fn is_postgres(stat: &Stat) -> bool {
    stat.comm.contains("postgres") || stat.comm.contains("postmaster")
}

/// Of all its threads, to the nanosecond, and whoever owns it.
fn cpu_s(pid: i32) -> Option<f64> {
    let used = clock_getcpuclockid(Pid::from_raw(pid)).and_then(ClockId::now);
    Some(Duration::from(used.ok()?).as_secs_f64())
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn a_childs_time_counts_while_it_runs_and_after_it_has_ended() {
        let work = "i=0; while [ $i -lt 50000 ]; do i=$((i + 1)); done";
        let script = format!("read -r _; ({work}; echo; read -r _); echo; read -r _");
        let mut shell = Command::new("sh");
        let shell = shell.args(["-c", &script]).stdin(Stdio::piped());
        let mut shell = shell.stdout(Stdio::piped()).spawn().unwrap();
        let (mut input, output) = (shell.stdin.take().unwrap(), shell.stdout.take().unwrap());
        let mut lines = BufReader::new(output).lines();
        let parent = Postmaster::with_pid(shell.id() as i32).unwrap();
        let start = parent.cpu().unwrap();
        let mut step = || {
            writeln!(input).unwrap();
            lines.next().unwrap().unwrap();
            (parent.processes(), parent.cpu().unwrap().since(&start))
        };
        let ((both, running), (one, ended)) = (step(), step());
        assert_eq!([both.len(), one.len()], [2, 1]);
        assert_eq!(running.error_s, 0.0);
        assert!(running.seconds >= cpu_s(parent.pid).unwrap() + 0.01);
        assert!((ended.seconds - running.seconds).abs() <= ended.error_s + 0.01);

        assert_eq!(Postmaster::of_backend(parent.pid, 60_000_000), None);
        drop(input);
        shell.wait().unwrap();
        assert!(parent.cpu().is_none());
    }
}
