//! One run over several processes.

use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use bstr::ByteSlice;

use crate::cli::Arguments;
use crate::cli::definition::{Mode::Benchmarking, Opt, Section, set};
use crate::console;
use crate::event::Failure;
use crate::experiment::Sharding;
use crate::output_file::OutputFile;
use crate::record::shard::Shard;
use crate::scenario::refuse;
use crate::stats::{Micros, micros};

const DEFAULT_PATIENCE_S: f64 = 300.0;
/// In the name of a result file, it stands for the shard's index.
const PLACEHOLDER: &str = "{shard}";

/// The variables in which a launcher gives the rank, the count, and a name for the job.
struct Launcher {
    rank: &'static str,
    count: &'static str,
    job: &'static [&'static str],
    /// Whether it passes on all shards' output as one stream, in pieces shorter than a result.
    mixes_output: bool,
}

/// Innermost first: `mpirun` may run in a Slurm job or a pod, and pass their variables on.
const LAUNCHERS: [Launcher; 4] = [
    Launcher {
        rank: "OMPI_COMM_WORLD_RANK",
        count: "OMPI_COMM_WORLD_SIZE",
        job: &["PMIX_NAMESPACE"],
        mixes_output: true,
    },
    // srun sets these too, under --mpi=pmi2.
    Launcher {
        rank: "PMI_RANK",
        count: "PMI_SIZE",
        job: &["SLURM_JOB_ID", "SLURM_STEP_ID"],
        mixes_output: true,
    },
    // A batch script has SLURM_PROCID too, but only srun's tasks have the count of a step.
    Launcher {
        rank: "SLURM_PROCID",
        count: "SLURM_STEP_NUM_TASKS",
        job: &["SLURM_JOB_ID", "SLURM_STEP_ID"],
        mixes_output: true,
    },
    Launcher {
        rank: "JOB_COMPLETION_INDEX",
        count: "RBENCH_SHARDS",
        job: &[],
        mixes_output: false,
    },
];

/// What `--shard auto` learns besides the shard.
struct Launch {
    /// The launcher's name for the job, which may be empty.
    job: String,
    mixes_output: bool,
}

#[derive(Default)]
pub struct ShardArguments {
    pub shard: Option<Shard>,
    launch: Option<Launch>,
    run: Option<String>,
    start_at: Option<Micros>,
    patience_s: Option<f64>,
}

pub const SHARD: Opt = Opt::valued(
    "shard",
    "I/N",
    "run part I (from 0) of N of the whole load; \"auto\" asks Kubernetes, Slurm or MPI",
    |a, v| {
        let (shard, launch) = match v.text().as_str() {
            "auto" => from_launcher(|name| std::env::var(name).ok())
                .map(|(shard, launch)| (shard, Some(launch))),
            text => parse(text).map(|shard| (shard, None)),
        }
        .map_err(|reason| v.invalid(reason))?;
        a.shard.launch = launch;
        set(&mut a.shard.shard, Some(shard))
    },
)
.only_in(Benchmarking);

pub const SECTION: Section = Section {
    title: "Additions for several machines",
    options: &[
        SHARD,
        Opt::valued(
            "start-at",
            "EPOCH_SECONDS",
            "start then by the server's clock, instead of meeting the other shards in the database",
            |a, v| {
                let time = v.text().trim().parse::<f64>().ok();
                let time = time
                    .filter(|time| time.is_finite() && *time > 0.0)
                    .ok_or_else(|| {
                        v.invalid(format!(
                            "\"{}\" is not a time in seconds since 1970",
                            v.text()
                        ))
                    })?;
                set(&mut a.shard.start_at, Some(micros(time)))
            },
        )
        .only_in(Benchmarking),
        Opt::valued(
            "shard-timeout",
            "DURATION",
            "how long to wait for the other shards (default: 5min)",
            |a, v| set(&mut a.shard.patience_s, Some(v.positive_duration()?)),
        )
        .only_in(Benchmarking),
        Opt::valued(
            "shard-run",
            "NAME",
            "a name that keeps this run's shards apart from another's",
            |a, v| set(&mut a.shard.run, Some(v.text())),
        )
        .only_in(Benchmarking),
    ],
};

fn parse(text: &str) -> Result<Shard, String> {
    let number = |text: &str| text.trim().parse().ok();
    let numbers = text.split_once('/');
    let (index, count) = numbers
        .and_then(|(index, count)| number(index).zip(number(count)))
        .ok_or_else(|| format!("\"{text}\" is neither \"auto\" nor a part such as 0/3"))?;
    Shard::new(index, count)
}

fn from_launcher(variable: impl Fn(&str) -> Option<String>) -> Result<(Shard, Launch), String> {
    let found = LAUNCHERS
        .iter()
        .find_map(|launcher| Some((launcher, variable(launcher.rank)?)));
    let (
        Launcher {
            rank,
            count,
            job,
            mixes_output,
        },
        index,
    ) = found.ok_or_else(|| {
        let ranks = LAUNCHERS.map(|launcher| launcher.rank).join(", ");
        format!("no launcher has set one of {ranks}")
    })?;
    let total = variable(count)
        .ok_or_else(|| format!("{rank} is set, but {count}, the number of shards, is not"))?;
    let shard = parse(&format!("{index}/{total}"))
        .map_err(|_| format!("{rank}={index} and {count}={total} do not name a shard"))?;
    let job: Vec<String> = job.iter().filter_map(|name| variable(name)).collect();
    Ok((
        shard,
        Launch {
            job: job.join("."),
            mixes_output: *mixes_output,
        },
    ))
}

/// Makes the benchmark a shard's, once all options are read.
pub fn settle(arguments: &mut Arguments) -> Result<(), Failure> {
    let ShardArguments {
        shard,
        launch,
        run,
        start_at,
        patience_s,
    } = std::mem::take(&mut arguments.shard);
    let Some(shard) = shard else {
        return refuse([(
            run.is_some() || start_at.is_some() || patience_s.is_some(),
            "--start-at, --shard-timeout and --shard-run are allowed only with --shard",
        )]);
    };
    refuse([(
        arguments.use_temporary_server,
        "--shard cannot be used with --temp-server, since each shard would have its own",
    )])?;
    let among_others = launch.as_ref().filter(|_| shard.count > 1);
    let outputs = &mut arguments.outputs;
    for file in outputs.json.iter_mut().chain(&mut outputs.html) {
        let OutputFile::Path(path) = file else {
            if among_others.is_some_and(|launch| launch.mixes_output) {
                console::warning(format!(
                    "the launcher may mix the shards' results on stdout beyond repair; \
                     write them to files, as with --json=result{PLACEHOLDER}.json"
                ));
            }
            continue;
        };
        let name = path.as_os_str().as_bytes();
        if among_others.is_some() && !name.contains_str(PLACEHOLDER) {
            console::warning(format!(
                "shards that share a disk will overwrite \"{}\"; put {PLACEHOLDER} in its name",
                path.display()
            ));
        }
        let own = name.replace(PLACEHOLDER, shard.index.to_string());
        *path = std::ffi::OsStr::from_bytes(&own).into();
    }
    arguments.benchmark.load.shard = Some(shard);
    arguments.benchmark.sharding = Some(Sharding {
        shard,
        run: run.or(launch.map(|launch| launch.job)).unwrap_or_default(),
        start_at,
        patience: Duration::from_secs_f64(patience_s.unwrap_or(DEFAULT_PATIENCE_S)),
    });
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn under(environment: &str) -> String {
        let variable = |name: &str| {
            let mut pairs = environment
                .split(' ')
                .filter_map(|pair| pair.split_once('='));
            pairs
                .find(|pair| pair.0 == name)
                .map(|pair| pair.1.to_owned())
        };
        from_launcher(variable).map_or_else(
            |reason| reason,
            |(shard, launch)| format!("{shard} {}", launch.job),
        )
    }

    #[test]
    fn the_innermost_launcher_gives_the_rank() {
        let slurm = "SLURM_PROCID=2 SLURM_STEP_NUM_TASKS=4 SLURM_JOB_ID=77 SLURM_STEP_ID=0";
        let open_mpi = "OMPI_COMM_WORLD_RANK=5 OMPI_COMM_WORLD_SIZE=8 PMIX_NAMESPACE=9";
        assert_eq!(under(slurm), "2/4 77.0");
        assert_eq!(under(&format!("{slurm} {open_mpi}")), "5/8 9");
        assert_eq!(under(&format!("{slurm} PMI_RANK=1 PMI_SIZE=2")), "1/2 77.0");
        assert_eq!(under("PMI_RANK=1 PMI_SIZE=2"), "1/2 ");
        assert_eq!(under("JOB_COMPLETION_INDEX=0 RBENCH_SHARDS=3"), "0/3 ");
    }

    #[test]
    fn what_a_launcher_left_out_is_named() {
        assert!(under("").starts_with("no launcher has set one of OMPI_COMM_WORLD_RANK, "));
        assert!(under("JOB_COMPLETION_INDEX=0").contains("but RBENCH_SHARDS"));
        assert!(under("SLURM_PROCID=0 SLURM_NTASKS=4").contains("but SLURM_STEP_NUM_TASKS"));
        assert_eq!(
            under("PMI_RANK=2 PMI_SIZE=2"),
            "PMI_RANK=2 and PMI_SIZE=2 do not name a shard"
        );
    }
}
