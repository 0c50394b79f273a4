//! What can be known to be wrong before any time is spent.

use super::plan::{Place, Spec, TargetSpec};
use super::{answer, connect, is_pooled};
use crate::admin::{Control, quote_literal};
use crate::cluster::Installation;
use crate::event::Failure;
use crate::experiment::Server;
use crate::record::study::Target;

/// `max_connections`, less those that others hold or that are kept for superusers.
const FREE_CONNECTIONS: &str = "select pg_catalog.current_setting('max_connections')::int \
    - (select pg_catalog.count(*) from pg_catalog.pg_stat_activity \
        where datid is not null and usesysid is not null and pid <> pg_catalog.pg_backend_pid()) \
    - (select coalesce(pg_catalog.sum(setting::int), 0) from pg_catalog.pg_settings \
        where name = 'superuser_reserved_connections' \
        and pg_catalog.current_setting('is_superuser') = 'off')";

pub struct Readiness {
    pub target: Target,
    /// `None` for a running server; an error for a target that cannot take part.
    pub installation: Result<Option<Installation>, Failure>,
}

pub fn check(plan: &Spec, contender: &TargetSpec) -> Result<Readiness, Failure> {
    let mut target = Target {
        name: contender.name.clone(),
        ..Target::default()
    };
    let installation = match &contender.place {
        Place::Build(bindir) => {
            let mut limits = contender
                .settings
                .iter()
                .filter(|s| s.0 == "max_connections");
            if let Some(limit) = limits.next_back().and_then(|(_, value)| value.parse().ok()) {
                check_room(plan, contender, limit)?;
            }
            let found = Installation::find(Some(bindir));
            target.build = Some(bindir.display().to_string());
            target.version = found.as_ref().ok().map(|found| found.version().to_owned());
            found.map(Some)
        }
        Place::Server(address) => {
            let connector = Server::existing(address, plan.connect.clone())?.connector;
            target.server = Some(connector.describe());
            match connect(&connector) {
                Ok(mut control) => {
                    let version = control.session().server_version.split(' ').next();
                    target.version = version.map(str::to_owned);
                    check_server(plan, contender, &mut control)?;
                    Ok(None)
                }
                Err(failure) => Err(failure),
            }
        }
    };
    Ok(Readiness {
        target,
        installation,
    })
}

/// A question that the server will not answer is left for the runs to settle.
fn check_server(plan: &Spec, contender: &TargetSpec, control: &mut Control) -> Result<(), Failure> {
    let names = contender.settings.iter().map(|(name, _)| name);
    if let Ok(Some(name)) = fixed_for_sessions(control, names.chain(plan.varied_settings())) {
        return Err(Failure::new(format!(
            "cannot set \"{name}\" on the running server \"{}\"",
            contender.name
        ))
        .detail("rbench changes only the settings that a session can, and this is not one.")
        .hint("Use --build, or configure the server yourself."));
    }
    let free = answer(control, FREE_CONNECTIONS).ok();
    match free.and_then(|free| free.parse().ok()) {
        Some(free) if !is_pooled(control) => check_room(plan, contender, free),
        _ => Ok(()),
    }
}

fn check_room(plan: &Spec, contender: &TargetSpec, free: i64) -> Result<(), Failure> {
    let needed = plan.connections();
    if needed as i64 <= free {
        return Ok(());
    }
    Err(Failure::new(format!(
        "{needed} connections are needed, but max_connections leaves \"{}\" room for {free}",
        contender.name
    ))
    .hint("Raise max_connections, or lower -c. --no-observe saves one connection."))
}

/// The first of these settings that a session cannot make for itself, if there is one.
pub fn fixed_for_sessions<'a>(
    control: &mut Control,
    names: impl Iterator<Item = &'a String>,
) -> Result<Option<&'a String>, Failure> {
    for name in names {
        let context = format!(
            "select context from pg_catalog.pg_settings where pg_catalog.lower(name) = {}",
            quote_literal(name)
        );
        match answer(control, &context)?.as_str() {
            "user" | "superuser" | "backend" | "superuser-backend" => {}
            // An application's own, or that of a module which the session has yet to load.
            "" if name.contains('.') => {}
            _ => return Ok(Some(name)),
        }
    }
    Ok(None)
}
