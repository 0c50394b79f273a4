//! From a plan to a scenario.

use super::{Group, Lifecycle, Pacing, Phase, Scenario, check, paces, visits};
use crate::base::event::{Failure, refuse};
use crate::base::stats::{Micros, NEVER, SECOND, micros};
use crate::engine::client::Rules;
use crate::model::plan::{self, Plan, Timing};

/// Fine enough to tell when bystanders have recovered from a short burst.
const BYSTANDER_TICK: Micros = 50_000;

impl Scenario {
    /// Fails for a plan that cannot be run.
    pub fn of(plan: &Plan) -> Result<Self, Failure> {
        check::phases(plan)?;
        plan.bystanders()
            .map_or(Ok(()), |_| check::unsharded(plan))?;
        let phases = phases(plan);
        let groups = plan.groups.iter().enumerate().map(|(index, asked)| {
            group(plan, index, &phases).map_err(|failure| match plan.has_named_groups() {
                true => failure.then(format!("group \"{}\" cannot run as it is", asked.name)),
                false => failure,
            })
        });
        let has_setup = plan.groups.iter().any(|group| group.scripts.has_setup());
        Ok(Scenario {
            targets: Vec::new(),
            groups: groups.collect::<Result<_, _>>()?,
            reported_groups: plan.reported_groups().len(),
            counts_connecting: plan.timing == Timing::Pgbench && phases.len() == 1 && !has_setup,
            may_run_inline: false,
            phases,
        })
    }
}

/// The warm-up, the ramp, and then the plan's own.
fn phases(plan: &Plan) -> Vec<Phase> {
    let all = 0..plan.groups.len();
    let warmup = micros(plan.warmup_s);
    let last_start = |it: &plan::Group| {
        let clients = it.options.clients.max(1);
        Group::start_in_ramp(micros(plan.ramp_s), clients - 1, clients)
    };
    // A phase of its own, because throughput is that of all the clients together.
    let ramp = plan.groups.iter().map(last_start).fold(warmup, Micros::max) - warmup;
    let before = [(warmup, false), (ramp, true)].into_iter();
    let before = before
        .filter(|&(length, _)| length > 0)
        .map(|(length, measured)| Phase {
            groups: all.clone().collect(),
            length: Some(length),
            measured,
        });
    // Outside a storm, a group stays through all phases, and rests in those that leave it out.
    let own = plan.phases.iter().map(|phase| Phase {
        groups: (all.clone())
            .filter(|&index| plan.timing != Timing::Storm || phase.includes(&plan.groups[index]))
            .collect(),
        length: phase.duration_s.map(|length| micros(length) - ramp),
        measured: phase.measured,
    });
    before.chain(own).collect()
}

fn group(plan: &Plan, index: usize, phases: &[Phase]) -> Result<Group, Failure> {
    let asked = &plan.groups[index];
    let paces = paces::of(plan, asked, phases)?;
    let most = paces.iter().flat_map(|pace| pace.clients).max();
    let is_storm = asked.storm.is_some();
    refuse([(
        most == Some(0) && !is_storm,
        "it has no clients in any phase",
    )])?;
    let clients = most.filter(|_| !is_storm).unwrap_or(asked.options.clients);
    check::group(plan, asked, clients)?;
    let mut group = Group {
        paces,
        ..steady(plan, index, clients)
    };
    if let Some(storm) = &asked.storm {
        return visits::visitors(plan, storm, group, asked.options.jobs);
    }
    // Each job and each shard has a fixed share of a rate, so it needs a client to serve that.
    let scheduled = group
        .paces
        .iter()
        .filter(|pace| pace.pacing != Pacing::Closed);
    if let Some(fewest) = scheduled
        .flat_map(|pace| pace.clients)
        .filter(|&it| it > 0)
        .min()
    {
        check::enough_for_shards(plan, "client", fewest)?;
        group.jobs = group.jobs.min(plan.own_shard().part_of(fewest).len());
    }
    if let Some((_, settle_s)) = plan.bystanders() {
        (group.grace, group.tick) = (Some(micros(settle_s)), BYSTANDER_TICK);
    }
    Ok(group)
}

/// As if no phase changed its work.
fn steady(plan: &Plan, index: usize, clients: usize) -> Group {
    let (asked, output) = (&plan.groups[index], &plan.output);
    let options = &asked.options;
    let own_clients = plan.own_shard().part_of(clients);
    let share = own_clients.len() as f64 / clients as f64;
    Group {
        name: asked.name.clone(),
        target: 0,
        scripts: asked.scripts.clone(),
        variables: asked.variables.clone(),
        protocol: options.protocol,
        scale: plan.scale.unwrap_or(1),
        // Apart from the seeds that a study derives for its runs.
        seed: plan.seed.wrapping_add((index as u64) << 56),
        clients,
        shard: plan.shard,
        jobs: options.jobs.min(own_clients.len()),
        own_clients,
        pacing: options.rate.map_or(Pacing::Closed, |rate| Pacing::Poisson {
            from: rate * share,
            to: rate * share,
            over: NEVER,
        }),
        paces: Vec::new(),
        reconnect_every: options.reconnect_every,
        lifecycle: match options.connect_per_transaction {
            true => Lifecycle::PerTransaction,
            false => Lifecycle::Persistent,
        },
        reply_timeout: options.timeout_s.map(micros),
        ramp: micros(plan.ramp_s),
        transactions: options.transactions,
        grace: plan.grace_s.map(micros),
        rules: Rules {
            max_tries: options.max_tries,
            retries_after_deadline: false,
            latency_limit: options.latency_limit_ms.map(|ms| micros(ms / 1e3)),
            continue_on_error: options.continue_on_error,
            reconnect: options.reconnect,
            time_commands: plan.report_per_command || output.time_commands,
            unbatched: plan.report_per_command,
            verbose_errors: output.verbose_errors,
            verbatim_errors: output.verbatim_errors,
            debug: output.debug,
            ..Rules::default()
        },
        // Only where the server's speed sets the pace does it gain from not having to wake us, and
        // beside another group no core is idle.
        busy_wait: plan.procedure.busy_wait
            && plan.groups.len() == 1
            && !plan.has_schedule()
            && !options.connect_per_transaction,
        drops_backlog: options.drop_backlog && options.reconnect,
        exit_on_abort: plan.procedure.exit_on_abort,
        log: output.log_of(&asked.name).filter(|_| asked.storm.is_none()),
        watcher: None,
        is_timed_whole: plan.timing == Timing::Pgbench && plan.warmup_s + plan.ramp_s == 0.0,
        tick: SECOND,
    }
}
