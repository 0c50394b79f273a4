//! SQL commands, as templates over variables.

use std::ops::Range;

use bstr::{BString, ByteSlice};

use super::colons::quoted_variables;
use super::name::is_name_byte;
use super::quoting::{Quoting, write_quoted};
use super::{Slot, Variables};
use crate::event::Failure;

const MAX_PARAMETERS: usize = 255;
const MAX_LABEL_BYTES: usize = 127;

#[derive(Clone, Debug)]
pub struct Sql {
    pub capture: Option<Capture>,
    pub(super) text: Box<[u8]>,
    pub(super) references: Vec<Reference>,
    parameters: Box<[Parameter]>,
    parameterized: Box<[u8]>,
    varies: bool,
}

/// A `\gset` or `\aset`.
#[derive(Clone, Debug)]
pub struct Capture {
    /// True for `\aset`.
    pub all_results: bool,
    pub prefix: BString,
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
    #[inline]
    pub fn write(self, variables: &Variables, out: &mut Vec<u8>) -> bool {
        !(self.binds_null && variables.is_null(self.slot)) && variables.write(self.slot, out)
    }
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
            Form::Plain => variables.write(reference.slot, out),
            Form::Literal => write_literal(reference.slot, variables, quoting, out),
            _ => write_identifier(reference, Some(variables), out),
        });
    }

    /// Appends the text for the other protocols. Only a command that [varies](Self::varies) needs
    /// the variables.
    pub fn write_with_parameters(&self, variables: Option<&Variables>, out: &mut Vec<u8>) {
        let mut count = 0;
        self.substitute(out, |reference, out| match reference.form {
            Form::Plain | Form::Literal => {
                count += 1;
                // In `LIKE:'name'`, the parameter must not become part of the word before it.
                if reference.form == Form::Literal && out.last().is_some_and(is_name_byte) {
                    out.push(b' ');
                }
                out.push(b'$');
                out.extend_from_slice(itoa::Buffer::new().format::<usize>(count).as_bytes());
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

    /// The text with `$1`, `$2`... in place of the variables.
    pub fn parameterized(&self) -> &[u8] {
        &self.parameterized
    }

    /// A variable that is named twice is there twice.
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

    /// The start of the first line.
    pub(super) fn label(&self) -> BString {
        let start = &self.text[..self.text.len().min(MAX_LABEL_BYTES)];
        start[..start.find_byteset("\r\n").unwrap_or(start.len())].into()
    }
}

#[inline(never)]
fn write_literal(slot: Slot, variables: &Variables, quoting: &Quoting, out: &mut Vec<u8>) -> bool {
    match variables.text(slot) {
        Some(text) => quoting.write_literal(text, out),
        None if variables.is_null(slot) => out.extend_from_slice(b" NULL "),
        None => return write_scalar_between(b'\'', slot, variables, out),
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
