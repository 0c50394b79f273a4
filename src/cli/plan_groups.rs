//! A plan's `[[group]]` and `[[phase]]` tables.

use serde::Deserialize;
use toml::Spanned;

use super::options::GroupTable;
use super::options::parse::{ends, per_second};
use super::options::{Context, Keys, Opt, Options, Section, Syntax};
use super::plan_syntax::{Document, Flag, List, Named, in_order, usual_spelling};
use super::to_plan::{GROUP_KEYS, family};
use crate::base::event::Failure;
use crate::base::stats::parse_duration;
use crate::engine::scenario::{check_name, check_phase_length, check_variable_name};
use crate::model::plan;
use crate::model::plan::{Change, Scripts, Variable};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Group {
    options: Keys,
    name: Option<Spanned<String>>,
    server: Option<Spanned<String>>,
    define: Named<String>,
    threshold: Option<Spanned<List>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Phase {
    /// Each is `OPTION`, or `OPTION.GROUP` for one group.
    options: Named<String>,
    name: Option<Spanned<String>>,
    time: Option<Spanned<String>>,
    measured: Option<Flag>,
    groups: Option<List>,
    threshold: Option<Spanned<List>>,
}

impl Group {
    pub const OWN_KEYS: &str = "name server define threshold";

    pub fn options() -> impl Iterator<Item = &'static Opt> {
        GROUP_KEYS.iter().flat_map(|section| section.options)
    }

    pub fn add_to(
        table: Spanned<Self>,
        plan: &mut Options,
        of_plan: &Context,
    ) -> Result<(), Failure> {
        let (document, whole) = (of_plan.document, Spanned::new(table.span(), ()));
        let mut table = document.enter(table);
        let earlier = plan.groups.iter().flatten().map(|it| &it.name).collect();
        let name = name("group", table.name.take(), earlier, document)?;
        table.check_kind(document)?;
        add_thresholds(plan, &name, document.items(table.threshold))?;
        let mut keys = table.options;
        let rate = keys.take(&Opt::rate, document)?;
        let rate = rate.as_deref().map(steady_rate).transpose()?;
        let server = (table.server.map(|it| server(document.enter(it)))).transpose()?;
        let define = variables(table.define, document)?;
        // A group's values are a single run's, even in a study.
        let mut own = keys.parse(&Context {
            syntax: Syntax::Pgbench,
            dialect: plan.dialect,
            ..*of_plan
        })?;
        document.point_to(&whole);
        own.shape()?;
        own.given.extend(rate.map(|_| Opt::rate.key));
        (own.rate, own.define) = (rate, define);
        (plan.files_read).extend(own.scripts.iter().flat_map(Scripts::files));
        (plan.groups.get_or_insert_default()).push(GroupTable { name, server, own });
        Ok(())
    }

    /// Refuses the keys that are for the other kind of group.
    fn check_kind(&self, document: &Document) -> Result<(), Failure> {
        let is_storm = [Opt::burst, Opt::connect_rate]
            .iter()
            .any(|it| self.options.span(it).is_some());
        let (unsuited, whom) = match is_storm {
            true => ("Clients", "does not suit a storm"),
            false => (
                "Storms",
                "is only for a storm, which has burst or connect_rate",
            ),
        };
        for option in Section::titled(unsuited, GROUP_KEYS).options {
            if let Some(span) = self.options.span(option) {
                document.point_to(&Spanned::new(span, ()));
                return Err(Failure::new(format!("{} {whom}", option.key)));
            }
        }
        Ok(())
    }
}

impl Phase {
    pub const OWN_KEYS: &str = "name time measured groups threshold";
    pub const OPTIONS: &[Opt] = &[Opt::rate, Opt::client, Opt::connect_rate, Opt::burst];

    pub fn add_to(self, plan: &mut Options, document: &Document) -> Result<(), Failure> {
        let earlier = plan.phases.iter().flatten().map(|it| &it.name).collect();
        let mut phase = plan::Phase {
            name: name("phase", self.name, earlier, document)?,
            duration_s: (self.time.map(|it| length(&document.enter(it)))).transpose()?,
            measured: self.measured.is_none_or(|flag| flag.0),
            groups: self.groups.map(List::items),
            changes: Vec::new(),
        };
        for (key, text) in in_order(self.options) {
            let mut parts = key.get_ref().splitn(2, '.');
            let option = usual_spelling(parts.next().unwrap_or_default());
            let change = change(&option, &document.enter(text))?;
            phase.changes.push((parts.next().map(Into::into), change));
        }
        add_thresholds(plan, &phase.name, document.items(self.threshold))?;
        plan.phases.get_or_insert_default().push(phase);
        Ok(())
    }
}

fn name(
    kind: &str,
    name: Option<Spanned<String>>,
    earlier: Vec<&String>,
    document: &Document,
) -> Result<String, Failure> {
    let name = document.enter(name.ok_or_else(|| Failure::new(format!("a {kind} needs a name")))?);
    check_name(kind, &name, &earlier).map(|()| name)
}

pub fn variables(table: Named<String>, document: &Document) -> Result<Vec<Variable>, Failure> {
    let variable = |(name, value): (Spanned<String>, _)| {
        let (name, value): (_, String) = (name.into_inner(), document.enter(value));
        check_variable_name(name.as_bytes()).map(|()| (name.into(), value.into()))
    };
    in_order(table).into_iter().map(variable).collect()
}

/// They are the run's, with the name of their group or phase in front.
fn add_thresholds(plan: &mut Options, name: &str, texts: Vec<String>) -> Result<(), Failure> {
    for text in texts {
        let refusal = |reason| Failure::new(format!("invalid threshold \"{text}\": {reason}"));
        (plan.threshold).push(format!("{name}:{text}").parse().map_err(refusal)?);
    }
    Ok(())
}

/// An empty one is more likely a slip than a wish for the run's own server.
fn server(conninfo: String) -> Result<String, Failure> {
    match conninfo.contains('=') || conninfo.contains("://") {
        true => Ok(conninfo),
        false => Err(Failure::new(
            "a group's server is a connection string, such as \"host=replica\"",
        )),
    }
}

fn length(text: &str) -> Result<f64, Failure> {
    let length_s = parse_duration(text).map_err(Failure::new)?;
    check_phase_length(length_s).map(|()| length_s)
}

fn steady_rate(text: &str) -> Result<Option<f64>, Failure> {
    match rates(text)? {
        Some([from, to]) if from != to || from == 0.0 => Err(Failure::new(
            "a group's rate is a number above 0, or \"max\"",
        )
        .hint("A phase can ramp it, or set it to 0.")),
        rates => Ok(rates.map(|[rate, _]| rate)),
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
    match (text, ends(text, per_second)) {
        ("max", _) => Ok(None),
        (_, Some(rates)) => Ok(Some(rates)),
        _ => Err(Failure::new(format!(
            "\"{text}\" is not a rate such as 500, a ramp such as 100..2000, or max"
        ))),
    }
}

/// What the command line gives takes the place of that key in every group and phase.
pub fn override_with(given: &Options, plan: &mut Options) {
    let gives = |key| given.varies(key) || given.given.iter().any(|&other| family(other) == key);
    for GroupTable { own, .. } in plan.groups.iter_mut().flatten() {
        own.given.retain(|&key| !gives(family(key)));
        (own.define).retain(|(name, _)| given.define.iter().all(|(other, _)| other != name));
    }
    for phase in plan.phases.iter_mut().flatten() {
        phase.duration_s.take_if(|_| given.time.is_some());
        // A group that rests goes on resting.
        phase.changes.retain(|(_, change)| match change {
            Change::Rate(rates) => !gives("rate") || *rates == Some([0.0; 2]),
            Change::Clients(clients) => given.client.is_none() || *clients == [0; 2],
            Change::ConnectRate(_) | Change::Burst(_) => true,
        });
    }
}
