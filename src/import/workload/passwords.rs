//! Keeping passwords out of scripts and feeds. `ALTER ROLE` and its like are left out as DDL.

use bstr::ByteSlice;

use super::draft::{Draft, Source};
use crate::import::sql::{Form, Kind, Part, Role, Slot, Template};

const ENDINGS: [&str; 7] = [
    "password",
    "passwd",
    "pwd",
    "passphrase",
    "passwordhash",
    "passworddigest",
    "pwhash",
];
const LONGEST_USER_INFO: usize = 256;

fn is_password_column(name: &str) -> bool {
    let name = name.to_ascii_lowercase().replace('_', "");
    ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// Whether a statement may take a password in a slot that [`replace`] cannot find.
pub fn may_hide_one(template: &Template) -> bool {
    let hides = |name: &String| match name.to_ascii_lowercase().strip_suffix('(') {
        Some(function) => function.contains("passw") || function.contains("crypt"),
        None => {
            let is_own = |slot: &Slot| slot.column == *name && slot.role != Role::Selected;
            let is_found = || template.slots.iter().any(is_own);
            template.kind == Kind::Write
                && template.verb != "select"
                && is_password_column(name)
                && !is_found()
        }
    };
    let mut fixed = template
        .parts
        .iter()
        .filter(|(part, _)| matches!(part, Part::Fixed(_)));
    !template.slots.is_empty() && (template.names.iter().any(hides) || is_named_apart(template))
        || fixed.any(|(_, span)| is_in(&template.sql[span.clone()]))
}

/// Whether a password's name is not the last name before its value, as in `'x' = password`,
/// `(a, password) = (1, 'x')` and `set_config('app.password', 'x', true)`.
fn is_named_apart(template: &Template) -> bool {
    let is_password = |part: usize| {
        is_password_column(template.text(part).to_str_lossy().trim_matches(['"', '\'']))
    };
    let is_row = |at: usize| {
        template.is(at, ")") && template.is(at + 1, "=") && template.is(at + 2, "( row")
    };
    let is_reversed = |at: usize| {
        let is_qualified = template.is(at + 3, ".");
        template.is(at + 1, "=") && is_password(at + if is_qualified { 4 } else { 2 })
    };
    let is_setting = |at: usize| template.is(at.wrapping_sub(2), "set_config") && is_password(at);
    let names_one = template.names.iter().any(|name| is_password_column(name));
    names_one && (0..template.parts.len()).any(is_row)
        || (template.slots.iter()).any(|slot| is_reversed(slot.part) || is_setting(slot.part))
}

/// Whether text holds one as connection strings, URIs, JSON and SQL do.
pub fn is_in(text: &[u8]) -> bool {
    let is_assigned = |at: usize| {
        let after_word = text[at..]
            .iter()
            .take(32)
            .skip_while(|it| it.is_ascii_alphabetic() || **it == b'_');
        let mut rest = after_word.skip_while(|byte| matches!(byte, b'"' | b'\\' | b' '));
        matches!(rest.next(), Some(b'=' | b':' | b'\''))
    };
    let has_user_info = |at: usize| {
        let rest = &text[at + 3..text.len().min(at + LONGEST_USER_INFO)];
        let authority = &rest[..rest
            .iter()
            .position(|it| *it == b'/' || *it <= b' ')
            .unwrap_or(rest.len())];
        authority
            .rfind_byte(b'@')
            .is_some_and(|end| authority[..end].contains(&b':'))
    };
    text.find_iter("assw")
        .chain(text.find_iter("ASSW"))
        .any(is_assigned)
        || text.find_iter("://").any(has_user_info)
}

/// Puts random text in the place of what an application stores in, or compares with, a password's
/// column. Returns whether there was any.
pub fn replace(draft: &mut Draft) -> bool {
    let mut found = false;
    for index in 0..draft.variables.len() {
        let variable = &draft.variables[index];
        let secrets = variable
            .values()
            .filter(|value| value.form != Form::Boolean);
        let length = secrets
            .map(|value| value.text.len())
            .max()
            .filter(|length| *length > 0);
        if let Some(length) = length.filter(|_| {
            draft
                .slots(variable)
                .any(|slot| is_password_column(&slot.column))
        }) {
            let is_bare = variable
                .slots
                .iter()
                .any(|(statement, slot)| draft.uses[*statement][*slot].is_bare);
            let alphabet = if is_bare { ", '123456789'" } else { "" };
            draft.variables[index].source =
                Source::Fresh(format!("random_string({length}, {length}{alphabet})"));
            found = true;
        }
    }
    found
}
