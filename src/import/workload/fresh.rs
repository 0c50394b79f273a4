//! Values that must be unique, made afresh in the likeness of the logged ones.

use bstr::ByteSlice;
use foldhash::HashSet;

use super::draft::{Draft, Made, Source, Variable};
use super::keys::{Key, Keys, hash_of};
use super::names::{singular, snake};
use super::schema::Schema;
use crate::import::catalog::{Column, Type};
use crate::import::sql::{Role, Slot};

/// Last words in the names of columns that are unique wherever their values never repeat.
const SURE_NAMES: &str = "id uuid guid email username login slug token";
/// The same, if there are enough samples to tell.
const LIKELY_NAMES: &str = "key code handle number no ref reference sku hash serial name nonce";
const ENOUGH_SAMPLES: usize = 5;
/// First words of `..._id` that refer to no table.
const OWN_IDS: &str = "request external public trace correlation idempotency event message";
/// Random characters that make a repeat unlikely.
const SAFE_WIDTH: usize = 12;
/// Keeps counted keys away from those that a sequence hands out in the same run.
const BEYOND_SEQUENCE: u32 = 1_000_000;

/// A unique index that an `INSERT` fills with logged values only.
pub struct Unmet {
    table: String,
    columns: Vec<String>,
    variables: Vec<usize>,
    /// Whether a duplicate is an error.
    fails: bool,
}

impl Unmet {
    /// Pairs the logged values anew where it can, once all ties are known. Returns a warning.
    pub fn mitigate(&self, draft: &mut Draft) -> Option<String> {
        let source = |index: &usize| &draft.variables[*index].source;
        if self.variables.iter().any(|it| {
            matches!(
                source(it),
                Source::Recent {
                    consumer: Some(_),
                    ..
                }
            )
        }) {
            return None;
        }
        let varying = self
            .variables
            .iter()
            .filter(|it| !draft.variables[**it].is_constant);
        let is_drawn = |index: &usize| {
            let is_fed = matches!(
                source(index),
                Source::Logged
                    | Source::Recent {
                        is_always: false,
                        ..
                    }
            );
            is_fed && !draft.variables[*index].is_per_round
        };
        let redrawn = varying.copied().filter(is_drawn).nth(1);
        redrawn
            .into_iter()
            .for_each(|index| draft.variables[index].is_redrawn = true);
        self.fails.then(|| {
            format!(
                "{}.sql {} insert duplicates: no column of the key ({}) of {} can be made afresh",
                draft.name,
                if redrawn.is_some() {
                    "may at times"
                } else {
                    "will"
                },
                self.columns.join(", ").escape_debug(),
                self.table.escape_debug(),
            )
        })
    }
}

pub fn make(draft: &mut Draft, schema: &Schema, keys: &mut Keys) -> Vec<Unmet> {
    let mut unmet = Vec::new();
    for statement in 0..draft.templates.len() {
        let slots = draft.templates[statement]
            .slots
            .iter()
            .zip(&draft.uses[statement]);
        let inserted = slots.filter(|(slot, _)| slot.role == Role::Inserted);
        let inserted = Vec::from_iter(inserted.map(|(slot, own)| (slot.clone(), own.variable)));
        for row in inserted.chunk_by(|(a, _), (b, _)| (a.row, &a.table) == (b.row, &b.table)) {
            let Some(table) = schema.catalog.tables.get(&row[0].0.table) else {
                for (slot, variable) in row {
                    if looks_unique(draft, slot, &draft.variables[*variable], schema) {
                        refresh(draft, statement, slot, *variable, None, keys);
                    }
                }
                continue;
            };
            for index in &table.unique {
                unmet.extend(meet_index(draft, statement, row, index, schema, keys));
            }
        }
    }
    unmet
}

/// Makes one column of an index fresh, unless the server or an earlier statement does.
fn meet_index(
    draft: &mut Draft,
    statement: usize,
    row: &[(Slot, usize)],
    index: &[String],
    schema: &Schema,
    keys: &mut Keys,
) -> Option<Unmet> {
    let find = |column: &String| row.iter().find(|(slot, _)| slot.column == *column);
    let members: Vec<_> = index.iter().map(find).collect::<Option<_>>()?;
    let variables = || {
        members
            .iter()
            .map(|(_, variable)| &draft.variables[*variable])
    };
    let is_upsert = draft.templates[statement].is_upsert;
    if variables().any(|it| it.source != Source::Logged || it.values().next().is_none()) {
        return None;
    }
    let may_be_new = !is_upsert || variables().any(Variable::never_repeats);
    // `DO NOTHING` would insert each logged pair once, and from then on do no work.
    let needs_new_rows = !is_upsert
        || draft.templates[statement].skips_duplicates && are_new_pairs(draft, &members, schema);
    let free = members.iter().filter_map(|(slot, variable)| {
        let column = schema.catalog.column(&slot.table, &slot.column)?;
        let is_free = may_be_new
            && column.references.is_none()
            && column.kind != Type::Other
            && draft.variables[*variable].is_open();
        is_free.then_some((slot, *variable, column))
    });
    let best = free.max_by_key(|(slot, it, _)| {
        (
            !schema.names_other_table(slot),
            draft.variables[*it].distinct_values(),
        )
    });
    if let Some((slot, variable, column)) = best {
        refresh(draft, statement, slot, variable, Some(column), keys);
    }
    (best.is_none() && needs_new_rows).then(|| Unmet {
        table: row[0].0.table.clone(),
        columns: index.to_vec(),
        variables: members.iter().map(|(_, variable)| *variable).collect(),
        fails: !is_upsert,
    })
}

/// Whether a key has two columns that may be paired anew, and few of whose logged pairs repeat.
fn are_new_pairs(draft: &Draft, members: &[&(Slot, usize)], schema: &Schema) -> bool {
    let [a, b] = members else { return false };
    let target = |slot: &Slot| {
        schema
            .catalog
            .column(&slot.table, &slot.column)?
            .references
            .as_ref()
    };
    let is_one_reference =
        (target(&a.0).zip(target(&b.0))).is_some_and(|(a, b)| a.0 == b.0 && a.1 != b.1);
    let [a, b] = [a.1, b.1].map(|it| draft.variables[it].cells.iter().map(|cell| cell.value.text));
    let pairs = a.zip(b);
    !is_one_reference && 2 * HashSet::from_iter(pairs.clone()).len() > pairs.len()
}

fn looks_unique(draft: &Draft, slot: &Slot, variable: &Variable, schema: &Schema) -> bool {
    let name = snake(&slot.column);
    let (start, last) = name.rsplit_once('_').unwrap_or(("", &name));
    let is_among = |word: &str, among: &str| among.split(' ').any(|it| it == word);
    let is_named_so = match last {
        "id" => singular(&slot.table).ends_with(start) || is_among(start, OWN_IDS),
        _ => {
            is_among(last, SURE_NAMES)
                || is_among(last, LIKELY_NAMES) && variable.cells.len() >= ENOUGH_SAMPLES
        }
    };
    // A value that another table was asked for is a reference to that table.
    let first = draft
        .slots(variable)
        .next()
        .map_or("", |first| &first.table);
    is_named_so
        && variable.is_open()
        && (first.is_empty() || first == slot.table)
        && !schema.names_other_table(slot)
        && variable.never_repeats()
        && variable
            .values()
            .all(|value| !value.text.is_empty() && value.text.find_byteset(" {[").is_none())
}

fn refresh(
    draft: &mut Draft,
    statement: usize,
    slot: &Slot,
    index: usize,
    column: Option<&Column>,
    keys: &mut Keys,
) {
    let own = draft.templates[statement]
        .table
        .clone()
        .filter(|table| table.name == slot.table);
    let table = own.unwrap_or_else(|| crate::import::sql::TableName {
        schema: None,
        name: slot.table.clone(),
    });
    let key_index = keys.index_of(&table, &slot.column);
    let key = &mut keys.all[key_index];
    key.is_sampled |= draft.weight_of_row() > 1.0;
    let variable = &mut draft.variables[index];
    key.logged
        .extend(variable.values().map(|value| hash_of(value.text)));
    variable.source = Source::Fresh(expression(variable, column, key));
    let made = draft
        .made
        .iter()
        .filter(|made| made.key == key_index)
        .count();
    variable.name = match made {
        0 => format!("fresh_{}", key.name),
        _ => format!("fresh{}_{}", made + 1, key.name),
    };
    draft.made.push(Made {
        key: key_index,
        statement,
        variable: variable.name.clone(),
        prefix: None,
    });
}

fn expression(variable: &Variable, column: Option<&Column>, key: &mut Key) -> String {
    let texts = Vec::from_iter(variable.values().map(|value| value.text));
    let kind = column.map(|column| column.kind);
    let is_uuid = |text: &&[u8]| uuid::Uuid::try_parse_ascii(text).is_ok() && text.len() == 36;
    if kind == Some(Type::Uuid) || texts.iter().all(is_uuid) {
        let is_timed = |text: &&[u8]| {
            uuid::Uuid::try_parse_ascii(text).is_ok_and(|it| it.get_version_num() == 7)
        };
        return if texts.iter().all(is_timed) {
            "uuid_v7()"
        } else {
            "uuid_v4()"
        }
        .to_owned();
    }
    if kind == Some(Type::Timestamp) {
        return "now()".to_owned();
    }
    if kind.map_or(variable.integers().is_some(), |kind| kind == Type::Number) {
        key.needs_highest = true;
        return match key.returns.is_empty() {
            true => format!(":highest_{} + sequence()", key.name),
            false => format!(":highest_{} + {BEYOND_SEQUENCE} + sequence()", key.name),
        };
    }
    random_text(&texts, column)
}

/// Keeps a start such as `INV-`, an address's domain, the length and the kind of characters.
fn random_text(texts: &[&[u8]], column: Option<&Column>) -> String {
    let first = texts[0];
    let is_safe = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-./".contains(byte);
    let shared = (0..first.len()).take_while(|at| {
        is_safe(&first[*at]) && texts.iter().all(|it| it.get(*at) == Some(&first[*at]))
    });
    let separator = shared
        .filter(|at| !first[*at].is_ascii_alphanumeric() && texts.len() > 1)
        .last();
    let mut start = &first[..separator.map_or(0, |at| at + 1)];
    if texts.iter().all(|text| text.starts_with(b"\\x")) {
        start = b"\\x";
    }
    let is_address = texts.iter().all(|text| text.contains(&b'@'));
    let end = if is_address { "@example.com" } else { "" };
    let middles = || {
        texts.iter().map(|text| {
            text[start.len()..]
                .split_str("@")
                .next()
                .unwrap_or_default()
        })
    };
    let mut width = middles()
        .map(|middle| middle.chars().count())
        .max()
        .unwrap_or(0);
    // Without a catalog, only the logged length is known to fit.
    if (column.is_some() || is_address) && start != b"\\x" {
        width = width.max(SAFE_WIDTH);
    }
    let room = column
        .and_then(|it| it.longest)
        .map(|it| it.saturating_sub(start.len() + end.len()));
    let width = width.min(room.unwrap_or(usize::MAX)).max(1);
    let used = HashSet::from_iter(middles().flatten().copied());
    let alphabet = match () {
        () if used.iter().all(u8::is_ascii_hexdigit) && (width >= 16 || start == b"\\x") => {
            ", '0123456789abcdef'"
        }
        () if !used.iter().any(u8::is_ascii_uppercase) && width >= 8 => {
            ", 'abcdefghijklmnopqrstuvwxyz0123456789'"
        }
        () => "",
    };
    let quoted = |text: &str| (!text.is_empty()).then(|| format!("'{text}'"));
    let random = format!("random_string({width}, {width}{alphabet})");
    Vec::from_iter(
        [quoted(&start.to_str_lossy()), Some(random), quoted(end)]
            .into_iter()
            .flatten(),
    )
    .join(" || ")
}
