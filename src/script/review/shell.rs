//! Text that reaches a shell as code.

use std::collections::{HashMap, HashSet};

use bstr::ByteSlice;

use crate::script::diagnostic::Diagnostic;
use crate::script::parse::{MetaCommand, Text};
use crate::script::setters::set_by;
use crate::script::{Op, Program, Slot, Symbols};

/// The variables that may hold text from a data file, the server or an expression.
pub fn text_variables<'a>(
    programs: impl Iterator<Item = &'a Program>,
    symbols: &Symbols,
) -> HashSet<Slot> {
    let (mut sources, mut copies) = (Vec::new(), HashMap::<Slot, Vec<Slot>>::new());
    for op in programs.flat_map(|it| &it.commands).map(|it| &it.op) {
        match op {
            Op::Set { slot, expr } if !expr.handles_text() => {
                for original in expr.copied_variables() {
                    copies.entry(original).or_default().push(*slot);
                }
            }
            Op::Set { .. } | Op::Next(_) | Op::Sql(_) => sources.push(op),
            _ => {}
        }
    }
    let mut texts = set_by(sources, symbols);
    let mut pending = Vec::from_iter(texts.iter().copied());
    while let Some(slot) = pending.pop() {
        let copies = copies.remove(&slot).unwrap_or_default();
        texts.extend(&copies);
        pending.extend(copies);
    }
    texts
}

/// The traps of the `\shell` or `\setshell` at `start`.
pub fn traps(
    command: &MetaCommand<'_>,
    start: usize,
    text: &Text<'_>,
    holds_text: impl Fn(&[u8]) -> bool,
) -> Vec<Diagnostic> {
    let (mut traps, mut open_quote, mut scanned) = (Vec::new(), None, start);
    for used in command.uses() {
        open_quote = quote_after(text.get(&(scanned..used.span.start)), open_quote);
        scanned = used.span.end;
        let name = used.name.as_bstr();
        let help = match (used.is_quoted, open_quote) {
            (true, None) => continue,
            (false, None) => format!("write :'{name}', which is one word whatever it holds"),
            (_, Some(_)) => format!("write :'{name}' outside the shell's quotes"),
        };
        if holds_text(name) {
            let message = format!("the shell would run any command in the text of :{name}");
            traps.push(*Diagnostic::at(message, used.span).with_help(help));
        }
    }
    traps
}

/// Which of the shell's quotes is open after `text`.
fn quote_after(text: &[u8], mut open: Option<u8>) -> Option<u8> {
    // The command's own backslash escapes a letter of its name, which does no harm.
    let mut bytes = text.iter();
    while let Some(&byte) = bytes.next() {
        match (byte, open) {
            (b'\\', None | Some(b'"')) => drop(bytes.next()),
            (b'\'' | b'"', None) => open = Some(byte),
            _ if open == Some(byte) => open = None,
            _ => {}
        }
    }
    open
}
