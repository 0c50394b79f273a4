//! SQL commands, as templates over variables.

use std::ops::Range;

use bstr::{BString, ByteSlice};

use super::colons::quoted_variables;
use super::copy::{self, Copying};
use super::lexer::{Lexer, is_among};
use super::list::{self, Element};
use super::name::is_name_byte;
use super::quoting::{Quoting, write_quoted};
use super::{Slot, Variables};
use crate::base::event::Failure;

pub const MAX_PARAMETERS: usize = 255;
const MAX_LABEL_BYTES: usize = 127;

#[derive(Clone, Debug)]
pub struct Sql {
    pub capture: Option<Capture>,
    pub copying: Option<Copying>,
    pub(super) text: Box<[u8]>,
    pub(super) references: Vec<Reference>,
    parameters: Box<[Parameter]>,
    parameterized: Box<[u8]>,
    varies: bool,
}

/// How a statement's columns become variables.
#[derive(Clone, Debug)]
pub struct Capture {
    pub kind: CaptureKind,
    pub prefix: BString,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CaptureKind {
    Gset,
    Aset,
    Foreach,
}

impl CaptureKind {
    pub fn name(self) -> &'static str {
        match self {
            CaptureKind::Gset => "gset",
            CaptureKind::Aset => "aset",
            CaptureKind::Foreach => "foreach",
        }
    }
}

/// A place where a command names a variable.
#[derive(Clone, Debug)]
pub(super) struct Reference {
    /// With its colon and quotes.
    pub range: Range<usize>,
    pub slot: Slot,
    pub form: Form,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Form {
    /// `:name`
    Plain,
    /// `:'name'`
    Literal,
    /// `:"name"`
    Identifier,
    /// `:"name"`, of a variable that holds this throughout the run.
    FixedIdentifier(Box<[u8]>),
}

#[derive(Clone, Copy, Debug)]
pub struct Parameter {
    slot: Slot,
    /// pgbench binds a NULL as the text `NULL`, which only a plain `:name` keeps doing.
    binds_null: bool,
}

impl Parameter {
    /// Appends the value to bind, or returns false for NULL.
    #[inline(always)]
    pub fn write(self, variables: &Variables, out: &mut Vec<u8>) -> bool {
        !(self.binds_null && variables.is_null(self.slot)) && variables.write(self.slot, out)
    }

    /// The list that it spreads over several parameters, if its variable holds one.
    fn list(self, variables: &Variables) -> Option<&[u8]> {
        variables.list(self.slot).filter(|_| !self.binds_null)
    }

    /// How many parameters it is sent as.
    pub fn width(self, variables: &Variables) -> usize {
        self.list(variables).map_or(1, |list| spread(list).count())
    }

    /// What it is sent as.
    pub fn arguments(self, variables: &Variables) -> impl Iterator<Item = Argument<'_>> {
        let list = self.list(variables);
        let whole = list.is_none().then_some(Argument::Whole(self));
        (list.into_iter().flat_map(spread).map(Argument::Element)).chain(whole)
    }
}

/// One value of a statement that has a list among its parameters.
pub enum Argument<'a> {
    Whole(Parameter),
    Element(Element<'a>),
}

impl Argument<'_> {
    /// Appends the value to bind, or returns false for NULL.
    pub fn write(self, variables: &Variables, out: &mut Vec<u8>) -> bool {
        match self {
            Argument::Whole(parameter) => return parameter.write(variables, out),
            Argument::Element(element) if element.is_null() => return false,
            Argument::Element(element) => element.write(out),
        }
        true
    }
}

/// A list's elements. SQL has no `IN ()`, so an empty list gives one NULL.
fn spread(list: &[u8]) -> impl Iterator<Item = Element<'_>> {
    let mut elements = list::elements(list);
    let first = elements.next().unwrap_or(Element::NULL);
    [first].into_iter().chain(elements)
}

impl Sql {
    /// Finds each `:name`, as pgbench does even in strings and comments, and outside of those each
    /// `:'name'` and `:"name"`. `resolve` gives the slot of a name, or `None` to leave it as text.
    pub(super) fn new(text: Vec<u8>, mut resolve: impl FnMut(&[u8]) -> Option<Slot>) -> Self {
        let mut references = Vec::new();
        let mut add = |range, name: &[u8], form| {
            references.extend(resolve(name).map(|slot| Reference { range, slot, form }));
        };
        for colon in memchr::memchr_iter(b':', &text) {
            let rest = &text[colon + 1..];
            let name = &rest[..rest.iter().take_while(|byte| is_name_byte(byte)).count()];
            if !text[..colon].ends_with(b":") {
                add(colon..colon + 1 + name.len(), name, Form::Plain);
            }
        }
        if text.contains_str(":'") || text.contains_str(":\"") {
            for range in quoted_variables(&text) {
                let form = match text[range.start + 1] {
                    b'"' => Form::Identifier,
                    _ => Form::Literal,
                };
                add(range.clone(), &text[range.start + 2..range.end - 1], form);
            }
            references.sort_by_key(|reference| reference.range.start);
        }
        let mut sql = Sql {
            capture: None,
            copying: copy::is_to_stdout(&text).then_some(Copying::Out),
            text: text.into(),
            references,
            parameters: Box::default(),
            parameterized: Box::default(),
            varies: false,
        };
        sql.number_parameters();
        sql
    }

    /// Works out all that follows from `references`.
    pub(super) fn number_parameters(&mut self) {
        let bound = |reference: &&Reference| matches!(reference.form, Form::Plain | Form::Literal);
        let parameters = self
            .references
            .iter()
            .filter(bound)
            .map(|reference| Parameter {
                slot: reference.slot,
                binds_null: reference.form == Form::Literal,
            });
        self.parameters = parameters.collect();
        self.varies = self
            .references
            .iter()
            .any(|reference| reference.form == Form::Identifier);
        let mut parameterized = Vec::with_capacity(self.text.len());
        self.write_with_parameters(None, &mut parameterized);
        self.parameterized = parameterized.into();
    }

    /// Appends the text, with what `write` makes of each reference. If it returns false, the
    /// reference stays as it was written.
    #[inline]
    fn substitute(
        &self,
        out: &mut Vec<u8>,
        mut write: impl FnMut(&Reference, &mut Vec<u8>) -> bool,
    ) {
        let mut copied = 0;
        for reference in &self.references {
            out.extend_from_slice(&self.text[copied..reference.range.start]);
            copied = match write(reference, out) {
                true => reference.range.end,
                false => reference.range.start,
            };
        }
        out.extend_from_slice(&self.text[copied..]);
    }

    /// Appends the text for the simple protocol. An unset variable stays as it was written.
    #[inline]
    pub fn write_simple(&self, variables: &Variables, quoting: &Quoting, out: &mut Vec<u8>) {
        self.substitute(out, |reference, out| match reference.form {
            Form::Plain => match variables.list(reference.slot) {
                Some(list) => write_literals(list, quoting, out),
                None => variables.write(reference.slot, out),
            },
            Form::Literal => write_literal(reference.slot, variables, quoting, out),
            _ => write_identifier(reference, Some(variables), out),
        });
    }

    /// Appends the text for the other protocols. Only a command that [varies](Self::varies) or
    /// [has a list](Self::has_list) needs the variables.
    pub fn write_with_parameters(&self, variables: Option<&Variables>, out: &mut Vec<u8>) {
        let mut count = 0;
        self.substitute(out, |reference, out| match reference.form {
            Form::Plain | Form::Literal => {
                // In `LIKE:'name'`, the parameter must not become part of the word before it.
                if reference.form == Form::Literal && out.last().is_some_and(is_name_byte) {
                    out.push(b' ');
                }
                let list = variables.and_then(|it| it.list(reference.slot));
                let list = list.filter(|_| reference.form == Form::Plain);
                for index in 0..list.map_or(1, |list| spread(list).count()) {
                    count += 1;
                    out.extend_from_slice(if index == 0 { b"$" } else { b", $" });
                    out.extend_from_slice(itoa::Buffer::new().format::<usize>(count).as_bytes());
                }
                true
            }
            _ => write_identifier(reference, variables, out),
        });
    }

    /// Whether it holds an identifier that may change, and so cannot be prepared.
    #[inline]
    pub fn varies(&self) -> bool {
        self.varies
    }

    /// Whether a plain `:name` of it now stands for a list.
    #[inline]
    pub fn has_list(&self, variables: &Variables) -> bool {
        variables.has_had_list() && (self.parameters.iter()).any(|it| it.list(variables).is_some())
    }

    /// The text with `$1`, `$2`... in place of the variables.
    pub fn parameterized(&self) -> &[u8] {
        &self.parameterized
    }

    /// A variable that is named twice is there twice.
    /// Whether a statement that finds nothing has missed: an UPDATE, a DELETE or a SELECT by key.
    /// A poll with SKIP LOCKED is meant to come back empty at times.
    pub fn expects_rows(&self) -> bool {
        let sql = self.parameterized();
        let has = |words| Lexer { sql, at: 0 }.any(|(_, span)| is_among(&sql[span], words));
        let is_keyed = has("where") && !self.parameters().is_empty();
        (has("update delete") || is_keyed) && !(has("skip") && has("locked"))
    }

    pub fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    /// Refuses more parameters than pgbench can bind.
    pub fn check_parameters(&self) -> Result<(), Failure> {
        if self.parameters.len() <= MAX_PARAMETERS {
            return Ok(());
        }
        let complaint = format!("statement has too many arguments (maximum is {MAX_PARAMETERS}): ");
        Err(Failure::new([complaint.as_bytes(), &self.text].concat()))
    }

    pub fn is_multiline(&self) -> bool {
        self.text.trim_ascii_end().contains(&b'\n')
    }

    /// As it was written.
    pub fn text(&self) -> &[u8] {
        &self.text
    }

    /// The start of the first line.
    pub(super) fn label(&self) -> BString {
        let start = &self.text[..self.text.len().min(MAX_LABEL_BYTES)];
        start[..start.find_byteset("\r\n").unwrap_or(start.len())].into()
    }
}

#[inline(never)]
fn write_literal(slot: Slot, variables: &Variables, quoting: &Quoting, out: &mut Vec<u8>) -> bool {
    match variables.text(slot) {
        _ if variables.is_null(slot) => out.extend_from_slice(b" NULL "),
        Some(text) => quoting.write_literal(text, out),
        None => return write_scalar_between(b'\'', slot, variables, out),
    }
    true
}

/// Numbers are quoted too, so that the server types each element as it would a parameter.
#[inline(never)]
fn write_literals(list: &[u8], quoting: &Quoting, out: &mut Vec<u8>) -> bool {
    for (index, element) in spread(list).enumerate() {
        if index > 0 {
            out.extend_from_slice(b", ");
        }
        match element.verbatim() {
            _ if element.is_null() => out.extend_from_slice(b"NULL"),
            Some(text) => quoting.write_literal(text, out),
            None => quoting.write_escape_string(element.bytes(), out),
        }
    }
    true
}

#[inline(never)]
fn write_identifier(
    reference: &Reference,
    variables: Option<&Variables>,
    out: &mut Vec<u8>,
) -> bool {
    let name = match (&reference.form, variables) {
        (Form::FixedIdentifier(name), _) => name,
        (_, None) => return false,
        (_, Some(variables)) => match variables.text(reference.slot) {
            Some(name) => name,
            None => return write_scalar_between(b'"', reference.slot, variables, out),
        },
    };
    write_quoted(name, b'"', out);
    true
}

/// A number or a boolean holds nothing to escape.
fn write_scalar_between(quote: u8, slot: Slot, variables: &Variables, out: &mut Vec<u8>) -> bool {
    let is_set = variables.is_set(slot);
    if is_set {
        out.push(quote);
        variables.write(slot, out);
        out.push(quote);
    }
    is_set
}
