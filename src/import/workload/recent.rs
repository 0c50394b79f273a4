//! Keys that one transaction makes and a later one uses.
//!
//! The logged values of such keys name rows that a database from before the log does not have. Each
//! client uses the keys that it made itself in their place.

use super::draft::{Cell, Draft, Source, Variable};
use super::keys::{Key, hash_of};
use super::schema::Schema;
use crate::import::log::Micros;
use crate::import::sql::{Form, Role, Slot, Value};

/// Stands in a feed for a key that was made during the log.
pub const NEW: &str = "new";
/// A value this long equals a key only if it is that key.
const TELLING_LENGTH: usize = 16;
/// With fewer samples, it means nothing that no value repeats.
const ENOUGH_SAMPLES: usize = 5;

pub fn tie(drafts: &mut [Draft], schema: &Schema, keys: &mut [Key], clients: usize) {
    for (index, key) in keys.iter_mut().enumerate() {
        key.returns.sort_by_key(|(time, _)| *time);
        let last_old = last_old_id(drafts, schema, key, clients);
        for draft in drafts.iter_mut() {
            for at in 0..draft.variables.len() {
                let variable = &draft.variables[at];
                let Some(marks) = new_cells(draft, variable, schema, key, last_old) else {
                    continue;
                };
                let mut count = marks.iter().filter(|is_new| **is_new).count();
                let consumer = consumer_of(draft, variable, schema, 2 * count >= marks.len());
                if count == 0 && (consumer.is_none() || !refers(draft, variable, schema, key)) {
                    continue;
                }
                // A sample misses some of the new keys, and each of those would break a foreign key.
                if consumer.is_some()
                    || key.is_sampled && draft.slots(variable).any(Slot::is_stored)
                {
                    count = variable.values().count();
                }
                let is_all = count == variable.values().count();
                let variable = &mut draft.variables[at];
                for (cell, is_new) in variable.cells.iter_mut().zip(marks) {
                    if is_new || is_all && !cell.value.is_null() {
                        cell.value = Value {
                            form: Form::Text,
                            text: NEW.as_bytes(),
                        };
                    }
                }
                let is_always = count == variable.cells.len();
                let consumer = consumer
                    .filter(|_| is_always)
                    .map(|table| key.consumer(table));
                variable.source = Source::Recent {
                    key: index,
                    is_always,
                    consumer,
                };
                key.needs_latest |= consumer.is_none();
            }
        }
    }
}

fn refers(draft: &Draft, variable: &Variable, schema: &Schema, key: &Key) -> bool {
    let mut slots = draft
        .slots(variable)
        .filter(|slot| slot.role != Role::Other);
    variable.is_open() && slots.any(|slot| schema.refers(slot, &key.table.name, &key.column))
}

/// Which cells hold a key that was made during the log, if any can.
fn new_cells(
    draft: &Draft,
    variable: &Variable,
    schema: &Schema,
    key: &Key,
    last_old: Option<i64>,
) -> Option<Vec<bool>> {
    let is_named = refers(draft, variable, schema, key);
    let is_telling = !key.logged.is_empty()
        && variable
            .values()
            .take(1)
            .any(|it| it.text.len() >= TELLING_LENGTH);
    if !(is_named || is_telling && variable.is_open()) {
        return None;
    }
    // Ids that are not counted, such as a server's UUIDs, do not show their age.
    let is_ageless = is_named
        && !key.returns.is_empty()
        && variable.integers().is_none()
        && draft.slots(variable).any(Slot::is_stored);
    let is_new = |cell: &Cell| {
        let is_counted = is_named
            && cell
                .value
                .integer()
                .zip(last_old)
                .is_some_and(|(id, last)| id > last);
        !cell.value.is_null()
            && (is_counted || is_ageless || key.logged.contains(&hash_of(cell.value.text)))
    };
    Some(variable.cells.iter().map(is_new).collect())
}

/// The table in which a second use of a key would fail or do nothing, as paying an order twice would.
fn consumer_of(
    draft: &Draft,
    variable: &Variable,
    schema: &Schema,
    is_mostly_new: bool,
) -> Option<String> {
    // Among many old keys, none may repeat by chance.
    let seems_so =
        is_mostly_new && variable.cells.len() >= ENOUGH_SAMPLES && variable.never_repeats();
    let uses_up = |(statement, slot): &&(usize, usize)| {
        let template = &draft.templates[*statement];
        let slot = &template.slots[*slot];
        match slot.role {
            Role::Inserted if !template.is_upsert => schema
                .catalog
                .is_key(&slot.table, &slot.column)
                .unwrap_or(seems_so),
            _ => template.verb == "delete" && seems_so,
        }
    };
    let (statement, slot) = variable
        .slots
        .iter()
        .find(uses_up)
        .filter(|_| !variable.is_per_round)?;
    Some(draft.templates[*statement].slots[*slot].table.clone())
}

/// The highest id from before the log, erring low. No id in use can exceed it by more than the
/// number made until then.
fn last_old_id(drafts: &[Draft], schema: &Schema, key: &Key, clients: usize) -> Option<i64> {
    let sums = key.returns.iter().scan(0.0, |sum, (_, weight)| {
        *sum += weight;
        Some(*sum)
    });
    let sums = Vec::from_iter(sums);
    let heaviest = key
        .returns
        .iter()
        .map(|(_, weight)| *weight)
        .reduce(f64::max)?;
    let bound = |(time, id): (Micros, i64)| {
        let count = key.returns.partition_point(|(made, _)| *made <= time);
        let made = count.checked_sub(1).map_or(0.0, |last| sums[last]);
        let sampling_error = 3.0 * ((made + heaviest) * (heaviest - 1.0)).sqrt();
        // The other clients may hold ids whose transactions have not ended.
        id.saturating_sub((made + sampling_error) as i64 + clients as i64 - 1)
    };
    let uses = drafts.iter().flat_map(|draft| {
        let variables = draft
            .variables
            .iter()
            .filter(|it| refers(draft, it, schema, key));
        let cells = variables.flat_map(|variable| &variable.cells);
        cells.filter_map(|cell| Some((draft.times[cell.row as usize], cell.value.integer()?)))
    });
    key.first_returned
        .map(bound)
        .or_else(|| uses.map(bound).max())
}
