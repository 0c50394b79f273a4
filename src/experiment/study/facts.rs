//! The settings and data in which targets differ: the commonest false regression.

use std::collections::{BTreeMap, BTreeSet};

use super::connection::Connection;
use super::spec::Settings;
use super::workload_tables::WorkloadTables;
use crate::event::Failure;
use crate::experiment::shown_value;
use crate::record::study::{Difference, DifferenceKind};

/// Without what must differ between two servers, what follows from other settings or only shapes
/// text, and what can hold a password.
const SETTINGS: &str = "select pg_catalog.lower(name), pg_catalog.current_setting(name), source not in ('default', 'override') \
    from pg_catalog.pg_settings \
    where name !~ '^(port|listen_addresses|unix_socket_.*|application_name|cluster_name|server_version.*|shared_memory_size.*|num_os_semaphores|data_directory.*|log_line_prefix|log_timezone|track_activity_query_size)$' \
    and not (vartype = 'string' and name ~* 'conninfo|command|secret|passw|passph|token|key$|_file$|_keyfile$|_directory$')";

const TABLES: &str = "select c.oid::pg_catalog.regclass, n.nspname, c.relname, \
        pg_catalog.pg_table_is_visible(c.oid), \
        case when pg_catalog.bool_or(p.relpersistence = 'u') then 'unlogged' else 'logged' end, \
        coalesce(pg_catalog.max(pg_catalog.array_to_string(p.reloptions, ',')), ''), \
        (select pg_catalog.count(*) from pg_catalog.pg_index where indrelid = c.oid), \
        (select pg_catalog.count(*) from pg_catalog.pg_trigger where tgrelid = c.oid), \
        pg_catalog.count(i.inhrelid), \
        pg_catalog.sum(greatest(p.reltuples, 0)::bigint), \
        pg_catalog.round(pg_catalog.sum(p.relpages::bigint) * pg_catalog.current_setting('block_size')::int / 1048576, 1) \
    from pg_catalog.pg_class c \
    join pg_catalog.pg_namespace n on n.oid = c.relnamespace \
    left join pg_catalog.pg_inherits i on i.inhparent = c.oid \
    join pg_catalog.pg_class p on p.oid = coalesce(i.inhrelid, c.oid) \
    where c.relkind in ('r', 'p') and n.nspname !~ '^(pg_|information_schema$)' \
        and c.oid not in (select inhrelid from pg_catalog.pg_inherits) \
    group by c.oid, n.nspname, c.relname order by c.relname !~ '^pgbench_', 1 limit 1000";

/// What the last columns of [`TABLES`] hold, and whether each is only an estimate.
const ASPECTS: [(&str, bool); 6] = [
    ("options", false),
    ("indexes", false),
    ("triggers", false),
    ("partitions", false),
    ("rows", true),
    ("MB", true),
];
/// Estimates closer than this are alike.
const ROUGHNESS: f64 = 0.1;

#[derive(Default)]
pub struct Facts(BTreeMap<(DifferenceKind, String), Fact>);

struct Fact {
    value: String,
    is_estimate: bool,
    /// Whether it matters that another target has no such thing.
    is_missed: bool,
}

impl Facts {
    /// Whatever the server will tell. Fails if it does not answer.
    pub fn gather(
        connection: &mut Connection,
        asked: &Settings,
        used: &WorkloadTables,
    ) -> Result<Facts, Failure> {
        use DifferenceKind::{Data, Setting};
        let mut facts = Facts::default();
        let mut note = |kind, name: String, value: &str, is_estimate, is_missed| {
            let fact = Fact {
                value: value.to_owned(),
                is_estimate,
                is_missed,
            };
            facts.0.insert((kind, name), fact);
        };
        // The server does not list an application's own settings.
        for (name, value) in asked {
            note(
                Setting,
                name.clone(),
                &shown_value(name, value),
                false,
                true,
            );
        }
        for row in connection.ask("its settings", SETTINGS)?.rows() {
            if let [name, value, is_changed] = &row[..] {
                note(Setting, name.clone(), value, false, is_changed == "t");
            }
        }
        for row in connection.ask("its list of tables", TABLES)?.rows() {
            if let [table, schema, name, is_visible, persistence, aspects @ ..] = &row[..] {
                let is_used = used.contains(schema, name, is_visible == "t");
                note(Data, table.clone(), persistence, false, is_used);
                for (value, (aspect, is_estimate)) in aspects.iter().zip(ASPECTS) {
                    note(Data, format!("{table} {aspect}"), value, is_estimate, false);
                }
            }
        }
        if let Some(scale) = count_branches(connection)? {
            note(Data, "scale".to_owned(), &scale, false, false);
        }
        Ok(facts)
    }
}

pub fn count_branches(connection: &mut Connection) -> Result<Option<String>, Failure> {
    let sql = "select count(*) from pgbench_branches";
    Ok(connection.ask("the size of pgbench_branches", sql)?.value())
}

/// A target without facts is one that is down.
pub fn differences(targets: &[Option<Facts>]) -> Vec<Difference> {
    let known: Vec<&Facts> = targets.iter().flatten().collect();
    let keys: BTreeSet<_> = known.iter().flat_map(|facts| facts.0.keys()).collect();
    let differs = |key: &&(DifferenceKind, String)| {
        let found: Vec<&Fact> = known.iter().filter_map(|facts| facts.0.get(key)).collect();
        found.iter().any(|fact| !fact.is_like(found[0]))
            || found.len() < known.len() && found.iter().any(|fact| fact.is_missed)
    };
    let difference = |key: &(DifferenceKind, String)| Difference {
        kind: key.0,
        name: key.1.clone(),
        values: (targets.iter())
            .map(|facts| Some(facts.as_ref()?.0.get(key)?.value.clone()))
            .collect(),
    };
    keys.into_iter().filter(differs).map(difference).collect()
}

impl Fact {
    fn is_like(&self, other: &Fact) -> bool {
        match (self.value.parse::<f64>(), other.value.parse::<f64>()) {
            (Ok(a), Ok(b)) if self.is_estimate => (a - b).abs() <= 1.0 + ROUGHNESS * a.max(b),
            _ => self.value == other.value,
        }
    }
}
