//! A plan's `[[group]]` and `[[phase]]` tables.

use toml::de::{DeTable, DeValue};

use super::options::{Opt, Options, Syntax};
use super::plan_file::{Item, List, Reader, in_order, unknown_key};
use super::storm::{default_script, storm_load};
use crate::event::Failure;
use crate::record::Threshold;
use crate::scenario::{
    Change, GroupLoad, PhaseLoad, SHORTEST_PHASE_S, Scripts, check_variable_name, refuse,
};
use crate::stats::parse_duration;

const MOST_GROUPS: usize = 64;
const MOST_PHASES: usize = 1000;
const LONGEST_NAME: usize = 63;
const HIGHEST_RATE: f64 = 1e9;
/// The one group of a plan that has phases and names no group.
const DEFAULT_GROUP: &str = "main";

/// The options that any group may have, then those that only a storm may, and may not.
const COMMON: &[Opt] = &[
    Opt::file,
    Opt::builtin,
    Opt::select_only,
    Opt::skip_some_updates,
    Opt::protocol,
    Opt::jobs,
];
const OF_STORMS: &[Opt] = &[
    Opt::burst,
    Opt::every,
    Opt::connect_rate,
    Opt::max_in_flight,
    Opt::hold,
    Opt::drop_socket,
    Opt::retries,
    Opt::backoff,
    Opt::timeout,
];
const OF_CLIENTS: &[Opt] = &[
    Opt::client,
    Opt::rate,
    Opt::connect,
    Opt::reconnect_every,
    Opt::latency_limit,
    Opt::max_tries,
    Opt::continue_on_error,
    Opt::reconnect,
];
const OTHER_GROUP_KEYS: [&str; 4] = ["name", "server", "define", "threshold"];
const PHASE_KEYS: [&str; 9] = [
    "name",
    "time",
    "measured",
    "groups",
    "rate",
    "client",
    "connect_rate",
    "burst",
    "threshold",
];

type Entries<'a> = Vec<(String, Item<'a>)>;

impl Reader<'_> {
    pub(super) fn add_groups(&mut self, options: &mut Options, list: Item) -> Result<(), Failure> {
        let groups = self.each_named(list, "group", MOST_GROUPS, |reader, name, entries| {
            reader.group(name, entries, options)
        })?;
        let scripts = groups.iter().flat_map(|group| &group.scripts);
        options.files_read.extend(scripts.flat_map(Scripts::files));
        options.groups = Some(groups).filter(|groups| !groups.is_empty());
        Ok(())
    }

    pub(super) fn add_phases(&mut self, options: &mut Options, list: Item) -> Result<(), Failure> {
        let phases = self.each_named(list, "phase", MOST_PHASES, |reader, name, entries| {
            reader.phase(name, entries, options)
        })?;
        options.phases = Some(phases).filter(|phases| !phases.is_empty());
        Ok(())
    }

    /// Reads each table of a list, given its name and its other entries.
    fn each_named<T>(
        &mut self,
        list: Item,
        kind: &str,
        most: usize,
        mut read: impl FnMut(&mut Self, String, Entries) -> Result<T, Failure>,
    ) -> Result<Vec<T>, Failure> {
        let DeValue::Array(tables) = self.enter(list) else {
            return Err(Failure::new("expected a table"));
        };
        refuse([(
            tables.len() > most,
            &format!("a plan can have at most {most} {kind}s"),
        )])?;
        let (mut names, mut all) = (Vec::new(), Vec::new());
        for table in tables {
            let start = table.span().start;
            let mut table = self.table(table)?;
            let name = table.remove("name");
            let name: String =
                self.typed(name.ok_or_else(|| Failure::new(format!("a {kind} needs a name")))?)?;
            // It stands in thresholds and in the names of log files.
            let is_plain = |c: char| c.is_alphanumeric() || "_-. ".contains(c);
            refuse([
                (
                    name.trim() != name
                        || !(1..=LONGEST_NAME).contains(&name.len())
                        || !name.chars().all(is_plain),
                    &format!(
                        "a {kind}'s name is 1 to {LONGEST_NAME} letters, digits, \"_\", \"-\", \".\" or blanks between those"
                    ),
                ),
                (
                    names.contains(&name),
                    &format!("two {kind}s are named \"{name}\""),
                ),
            ])?;
            names.push(name.clone());
            self.position = start;
            all.push(read(self, name, in_order(table))?);
        }
        Ok(all)
    }

    fn table<'a>(&mut self, item: Item<'a>) -> Result<DeTable<'a>, Failure> {
        match self.enter(item) {
            DeValue::Table(table) => Ok(table),
            _ => Err(Failure::new("expected a table")),
        }
    }

    fn group(
        &mut self,
        name: String,
        entries: Entries,
        plan: &mut Options,
    ) -> Result<GroupLoad, Failure> {
        let (start, mut given) = (self.position, Vec::new());
        let mut group = GroupLoad {
            name,
            ..GroupLoad::default()
        };
        let mut own = Options {
            dialect: plan.dialect,
            ..Options::default()
        };
        let options = || COMMON.iter().chain(OF_STORMS).chain(OF_CLIENTS);
        for (key, item) in entries {
            let known = options().map(|option| option.key).chain(OTHER_GROUP_KEYS);
            let key = self.key_among(&key, &item, known, "group")?;
            given.push((key, self.position));
            match key {
                "server" => group.server = Some(self.server(item)?),
                "threshold" => self.add_thresholds(plan, &group.name, item)?,
                "rate" => match rates(&self.typed::<String>(item)?)? {
                    Some([from, to]) if from != to || from == 0.0 => {
                        return Err(
                            Failure::new("a group's rate is a number above 0, or \"max\"")
                                .hint("A phase can ramp it, or set it to 0."),
                        );
                    }
                    rates => group.rate = Some(rates.map(|[rate, _]| rate)),
                },
                "define" => {
                    for (name, value) in in_order(self.table(item)?) {
                        let value: String = self.typed(value)?;
                        check_variable_name(name.as_bytes())?;
                        group.variables.push((name.into(), value.into()));
                    }
                }
                _ => {
                    let option = options().find(|option| option.key == key);
                    (option.into_iter())
                        .try_for_each(|it| self.set(&mut own, it, item.clone(), Syntax::Pgbench))?;
                }
            }
        }
        let is_storm = own.burst.is_some() || own.connect_rate.is_some();
        let (unsuited, whom) = match is_storm {
            true => (OF_CLIENTS, "does not suit a storm"),
            false => (
                OF_STORMS,
                "is only for a storm, which has burst or connect_rate",
            ),
        };
        if let Some(&(key, position)) =
            (given.iter()).find(|(key, _)| unsuited.iter().any(|it| it.key == *key))
        {
            self.position = position;
            return Err(Failure::new(format!("{key} {whom}")));
        }
        self.position = start;
        let flag =
            |option: Opt, value| (given.iter().any(|it| it.0 == option.key)).then_some(value);
        Ok(GroupLoad {
            storm: is_storm.then(|| storm_load(&own)).transpose()?,
            protocol: own.protocol,
            clients: own.client.map(|list| list[0].clients),
            jobs: own.jobs,
            connect_per_transaction: flag(Opt::connect, own.connect),
            reconnect_every: own.reconnect_every,
            latency_limit_ms: own.latency_limit,
            max_tries: own.max_tries,
            continue_on_error: flag(Opt::continue_on_error, own.continue_on_error),
            reconnect: flag(Opt::reconnect, own.reconnect),
            scripts: own.scripts,
            ..group
        })
    }

    /// An empty one is more likely a slip than a wish for the run's own server.
    fn server(&mut self, item: Item) -> Result<String, Failure> {
        let conninfo: String = self.typed(item)?;
        match conninfo.contains('=') || conninfo.contains("://") {
            true => Ok(conninfo),
            false => Err(Failure::new(
                "a group's server is a connection string, such as \"host=replica\"",
            )),
        }
    }

    fn phase(
        &mut self,
        name: String,
        entries: Entries,
        plan: &mut Options,
    ) -> Result<PhaseLoad, Failure> {
        let mut phase = PhaseLoad {
            name,
            measured: true,
            ..PhaseLoad::default()
        };
        for (key, item) in entries {
            match self.key_among(&key, &item, PHASE_KEYS.into_iter(), "phase")? {
                "time" => {
                    let length_s =
                        parse_duration(&self.typed::<String>(item)?).map_err(Failure::new)?;
                    refuse([(
                        length_s < SHORTEST_PHASE_S,
                        "a phase must last at least 1ms",
                    )])?;
                    phase.length_s = Some(length_s);
                }
                "measured" => {
                    let truth = self.typed::<String>(item)?.parse();
                    phase.measured =
                        truth.map_err(|_| Failure::new("measured must be true or false"))?;
                }
                "groups" => phase.groups = Some(self.typed::<List>(item)?.items()),
                "threshold" => self.add_thresholds(plan, &phase.name, item)?,
                key if item.get_ref().is_table() => {
                    for (group, item) in in_order(self.table(item)?) {
                        let change = change(key, &self.typed::<String>(item)?)?;
                        phase.changes.push((Some(group), change));
                    }
                }
                key => (phase.changes).push((None, change(key, &self.typed::<String>(item)?)?)),
            }
        }
        Ok(phase)
    }

    fn key_among(
        &mut self,
        key: &str,
        item: &Item,
        known: impl Iterator<Item = &'static str> + Clone,
        kind: &str,
    ) -> Result<&'static str, Failure> {
        self.position = item.span().start;
        let wanted = Self::usual_spelling(key);
        let found = known.clone().find(|known| *known == wanted);
        found.ok_or_else(|| match self.option_named(key) {
            Ok(_) => Failure::new(format!("\"{key}\" is not a key of a {kind}"))
                .hint("Options for the whole run go above the first table."),
            Err(_) => unknown_key(key, kind, known),
        })
    }

    /// They are the run's, with the name of their group or phase in front.
    fn add_thresholds(
        &mut self,
        plan: &mut Options,
        name: &str,
        item: Item,
    ) -> Result<(), Failure> {
        for text in self.typed::<List>(item)?.items() {
            let parsed = format!("{name}:{text}").parse::<Threshold>();
            let refusal = |reason| Failure::new(format!("invalid threshold \"{text}\": {reason}"));
            let threshold = parsed.map_err(refusal)?;
            if self.uses_key(&Opt::threshold) {
                plan.threshold.push(threshold);
            }
        }
        Ok(())
    }
}

fn change(key: &str, text: &str) -> Result<Change, Failure> {
    let count = |text: &str| {
        text.parse::<i32>()
            .ok()
            .and_then(|it| usize::try_from(it).ok())
    };
    let refusal = |what: &str| Failure::new(format!("\"{text}\" is not {what}"));
    match key {
        "rate" => rates(text).map(Change::Rate),
        "connect_rate" => {
            (rates(text)?.map(Change::ConnectRate)).ok_or_else(|| refusal("a storm's rate"))
        }
        "client" => (ends(text, count).map(Change::Clients))
            .ok_or_else(|| refusal("a number of clients, or a ramp such as 1..64")),
        _ => (count(text.trim()).map(|size| Change::Burst(size as u64)))
            .ok_or_else(|| refusal("a number of connections")),
    }
}

/// `None` for no limit.
fn rates(text: &str) -> Result<Option<[f64; 2]>, Failure> {
    let rate = |text: &str| (text.parse().ok()).filter(|rate| (0.0..=HIGHEST_RATE).contains(rate));
    match (text, ends(text, rate)) {
        ("max", _) => Ok(None),
        (_, Some(rates)) => Ok(Some(rates)),
        _ => Err(Failure::new(format!(
            "\"{text}\" is not a rate such as 500, a ramp such as 100..2000, or max"
        ))),
    }
}

/// `A..B`, or one value for both.
fn ends<T>(text: &str, value: impl Fn(&str) -> Option<T>) -> Option<[T; 2]> {
    let (from, to) = text.split_once("..").unwrap_or((text, text));
    Some([value(from.trim())?, value(to.trim())?])
}

/// What the command line gives takes the place of that key in every group and phase.
pub fn override_with(given: &Options, plan: &mut Options) {
    let gives = |key| given.fixes(key) || given.varies(key);
    let reconnects = given.connect || given.reconnect_every.is_some();
    for group in plan.groups.iter_mut().flatten() {
        group.scripts.take_if(|_| gives("workload"));
        group.protocol.take_if(|_| gives("protocol"));
        group.rate.take_if(|_| gives("rate"));
        group.clients.take_if(|_| given.client.is_some());
        group.jobs.take_if(|_| given.jobs.is_some());
        group.connect_per_transaction.take_if(|_| reconnects);
        group.reconnect_every.take_if(|_| reconnects);
        group
            .latency_limit_ms
            .take_if(|_| given.latency_limit.is_some());
        group.max_tries.take_if(|_| given.max_tries.is_some());
        group.continue_on_error.take_if(|_| given.continue_on_error);
        group.reconnect.take_if(|_| given.reconnect);
        (group.variables).retain(|(name, _)| given.define.iter().all(|(other, _)| other != name));
    }
    for phase in plan.phases.iter_mut().flatten() {
        phase.length_s.take_if(|_| given.time.is_some());
        // A group that rests goes on resting.
        phase.changes.retain(|(_, change)| match change {
            Change::Rate(rates) => !gives("rate") || *rates == Some([0.0; 2]),
            Change::Clients(clients) => given.client.is_none() || *clients == [0; 2],
            Change::ConnectRate(_) | Change::Burst(_) => true,
        });
    }
}

/// Once all options are known: gives phases a group to work on, and storms a script.
pub fn complete(options: &mut Options) -> Result<(), Failure> {
    if options.phases.is_some() && options.groups.is_none() {
        options.groups = Some(vec![GroupLoad {
            name: DEFAULT_GROUP.into(),
            ..GroupLoad::default()
        }]);
    }
    let is_elsewhere = options
        .groups
        .iter()
        .flatten()
        .any(|it| it.server.is_some());
    refuse([(
        is_elsewhere && (options.profile || options.stacks.is_some()),
        "--profile cannot be used if a group has a server of its own",
    )])?;
    let has_common_scripts = options.scripts.is_some() || options.varies("workload");
    for group in options.groups.iter_mut().flatten() {
        if group.storm.is_some() && group.scripts.is_none() && !has_common_scripts {
            group.scripts = Some(default_script()?);
        }
    }
    Ok(())
}
