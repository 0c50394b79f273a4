//! Ids that the server makes, tied to their uses later in the transaction.
//!
//! A log has no results. An id shows only as a later value that is new each time, in a column that
//! refers to the id's.

use super::draft::{Draft, Made, Source, Variable};
use super::keys::Keys;
use super::names::{Names, singular, snake};
use super::schema::Schema;
use crate::import::sql::{Role, TableName, Template};

/// With fewer samples, it means nothing that values rise.
const ENOUGH_SAMPLES: usize = 8;

/// A result's column that holds a new id.
struct Returned {
    table: TableName,
    column: String,
    result: String,
}

pub fn tie(draft: &mut Draft, schema: &Schema, keys: &mut Keys) {
    let mut names = Names::default();
    for statement in 0..draft.templates.len() {
        let mut prefix = None;
        for returned in returned_by(draft, statement, schema) {
            let row = singular(&returned.table.name);
            let prefix = prefix.get_or_insert_with(|| {
                names.take(format!("new_{row}").trim_end_matches('_')) + "_"
            });
            let name = format!("{prefix}{}", returned.result);
            let index = keys.index_of(&returned.table, &returned.column);
            let (key, template) = (&mut keys.all[index], &draft.templates[statement]);
            let weight = draft.weight_of_row() * template.rows.max(1) as f64;
            let times = draft.runs[statement]
                .iter()
                .map(|(row, _)| draft.times[*row as usize]);
            key.returns.extend(times.map(|time| (time, weight)));
            if let Some(found) = later_use(draft, statement, &returned, schema) {
                // The statement may return no row, and then the latest id stands in.
                key.needs_latest |= !template.returns_one_row();
                let variable = &mut draft.variables[found];
                (variable.source, variable.name) = (Source::Returned, name.clone());
                let ids = variable
                    .cells
                    .iter()
                    .filter_map(|it| Some((draft.times[it.row as usize], it.value.integer()?)));
                key.first_returned = ids.chain(key.first_returned).min();
            }
            draft.made.push(Made {
                key: index,
                statement,
                variable: name,
                prefix: Some(prefix.clone()),
            });
        }
    }
}

fn returned_by(draft: &Draft, statement: usize, schema: &Schema) -> Vec<Returned> {
    let template = &draft.templates[statement];
    let of_function = |(table, column): (TableName, String)| {
        let result = template.results.first()?.clone();
        Some(Returned {
            table,
            column,
            result,
        })
    };
    match (template.function.as_deref(), &template.table) {
        (Some("nextval"), None) => {
            Vec::from_iter(next_key_inserted(draft, statement, schema).and_then(of_function))
        }
        (Some("currval" | "lastval"), None) => {
            let insert = draft.templates[..statement]
                .iter()
                .rfind(|it| it.verb == "insert");
            let table = insert.and_then(|it| it.table.clone());
            let key = table.map(|table| (table.clone(), schema.id_column(&table.name)));
            Vec::from_iter(key.and_then(of_function))
        }
        (_, Some(table)) if template.verb == "insert" => returning(template, table, schema),
        _ => Vec::new(),
    }
}

fn returning(template: &Template, table: &TableName, schema: &Schema) -> Vec<Returned> {
    let is_id = |column: &String| {
        let name = snake(column);
        let looks_so = name == "id"
            || name.ends_with("_id")
            || name.ends_with("uuid")
            || template.results.len() == 1;
        schema
            .catalog
            .is_key(&table.name, column)
            .unwrap_or(looks_so)
    };
    let named = |result: &String| match &**result {
        "*" => schema.id_column(&table.name),
        _ => result.clone(),
    };
    let is_plain = |column: &String| {
        column
            .bytes()
            .all(|it| it.is_ascii_alphanumeric() || it == b'_')
    };
    let columns = template.results.iter().map(named);
    let ids = columns.filter(|it| !template.inserted.contains(it) && is_id(it) && is_plain(it));
    ids.map(|column| Returned {
        table: table.clone(),
        result: column.clone(),
        column,
    })
    .collect()
}

fn is_first_used_after(draft: &Draft, variable: &Variable, statement: usize) -> bool {
    let first = variable.slots[0].0;
    let is_in_step = !variable.is_per_round || draft.loop_of(first) == draft.loop_of(statement);
    variable.is_open() && first > statement && is_in_step
}

/// The first id that the transaction inserts after a `nextval`.
fn next_key_inserted(
    draft: &Draft,
    statement: usize,
    schema: &Schema,
) -> Option<(TableName, String)> {
    let later = draft
        .variables
        .iter()
        .filter(|it| is_first_used_after(draft, it, statement));
    let ids = later.filter(|it| it.never_repeats() && it.integers().is_some_and(|ids| rises(&ids)));
    let inserted = ids.filter_map(|variable| {
        let (statement, slot) = variable.slots[0];
        let (template, slot) = (
            &draft.templates[statement],
            &draft.templates[statement].slots[slot],
        );
        let is_key = schema.catalog.is_key(&slot.table, &slot.column);
        let is_key = is_key.unwrap_or_else(|| slot.column == schema.id_column(&slot.table));
        (slot.role == Role::Inserted).then_some((
            is_key,
            template.table.clone()?,
            slot.column.clone(),
        ))
    });
    inserted
        .min_by_key(|(is_key, ..)| !is_key)
        .map(|(_, table, column)| (table, column))
}

fn later_use(
    draft: &Draft,
    statement: usize,
    returned: &Returned,
    schema: &Schema,
) -> Option<usize> {
    let made = draft.runs[statement].len() as f64 * draft.weight_of_row();
    let evidence = |(index, variable): (usize, &Variable)| {
        let is_named = draft
            .slots(variable)
            .any(|slot| schema.refers(slot, &returned.table.name, &returned.column));
        let is_known = |slot: &crate::import::sql::Slot| {
            schema
                .catalog
                .column(&slot.table, &slot.column)
                .is_some_and(|it| it.references.is_some())
        };
        let ids = variable.integers();
        let (lowest, highest) = (ids.iter().flatten().min(), ids.iter().flatten().max());
        let is_new = variable.never_repeats() && ids.as_ref().is_none_or(|ids| rises(ids));
        // A column of any name will do if its values count up as a sequence does.
        let counts = variable.cells.len() >= ENOUGH_SAMPLES
            && lowest
                .zip(highest)
                .is_some_and(|(low, high)| high.abs_diff(*low) as f64 <= 20.0 * made)
            && !draft
                .slots(variable)
                .any(|slot| is_known(slot) || schema.names_other_table(slot));
        let fits =
            is_new && (is_named || counts) || is_named && draft.templates[statement].is_upsert;
        fits.then(|| (is_named, highest.copied(), std::cmp::Reverse(index)))
    };
    let later = draft
        .variables
        .iter()
        .enumerate()
        .filter(|(_, it)| is_first_used_after(draft, it, statement));
    later.filter_map(evidence).max().map(|(.., index)| index.0)
}

/// Transactions end in about the order in which they took their ids.
fn rises(ids: &[i64]) -> bool {
    let pairs = ids.iter().zip(&ids[ids.len().div_ceil(3)..]);
    ids.len() < ENOUGH_SAMPLES
        || pairs.clone().filter(|(early, late)| early >= late).count() * 10 <= pairs.len()
}
