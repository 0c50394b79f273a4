//! Older options win abbreviations over newer ones, so that a new one breaks no command line.

use super::command::Command;
use super::options::Opt;

/// In the order in which pgbench lists them.
const PGBENCH: &str = "builtin client connect dbname define file fillfactor host initialize \
    init-steps jobs log latency-limit no-vacuum port progress protocol quiet report-per-command rate \
    scale select-only skip-some-updates time transactions username vacuum-all unlogged-tables \
    tablespace index-tablespace sampling-rate aggregate-interval progress-timestamp log-prefix \
    foreign-keys random-seed show-script partitions partition-method failures-detailed max-tries \
    verbose-errors exit-on-abort debug";

/// What the first release had besides.
fn first_released(command: &Command) -> &'static str {
    match command.name {
        "" => {
            "batch-size continue-on-error dialect grace html json no-fillfactor no-freeze \
             no-scram-cache observe percentiles ramp reconnect report-latencies set shard \
             shard-run shard-timeout start-at temp-server threshold warmup"
        }
        "storm" => {
            "backoff burst bystander-builtin bystander-file bystander-rate bystanders \
             connect-rate dialect drop-socket every find-limit hold html json max-in-flight \
             no-scram-cache observe percentiles retries set settle shard shard-run \
             shard-timeout source-address start-at temp-server threshold timeout"
        }
        "compare" | "sweep" => {
            "batch-size build continue-on-error csv dialect format grace html json metric \
             no-fillfactor no-freeze no-observe no-scram-cache observe plan reset resume rounds \
             server set setup tolerance vary warmup"
        }
        "check" => "dialect show",
        "report" => "csv format html json percentiles threshold",
        "merge" => "html json partial percentiles threshold",
        _ => "",
    }
}

/// The options that begin so, of the oldest generation that has any.
pub fn candidates(command: &Command, start: &[u8]) -> Vec<&'static Opt> {
    let all = || (command.options()).filter(|option| option.long().as_bytes().starts_with(start));
    let among = |names: &str| -> Vec<_> {
        let named = |name| all().find(|option| option.long() == name);
        names.split(' ').filter_map(named).collect()
    };
    let mut older = [PGBENCH, first_released(command)].into_iter().map(among);
    (older.find(|found| !found.is_empty())).unwrap_or_else(|| all().collect())
}
