//! SQL commands, as templates over variables.

use std::ops::Range;

use bstr::{BString, ByteSlice};

use super::variables::is_name_byte;
use super::{Slot, Variables};
use crate::console::Failure;

const MAX_PARAMETERS: usize = 255;
const MAX_LABEL_BYTES: usize = 127;

#[derive(Debug)]
pub struct Sql {
    pub capture: Option<Capture>,
    text: Box<[u8]>,
    /// Where in `text` each of `parameters` is named, colon included.
    references: Box<[Range<usize>]>,
    parameters: Box<[Slot]>,
    parameterized: Box<[u8]>,
}

/// A `\gset` or `\aset`.
#[derive(Debug)]
pub struct Capture {
    /// True for `\aset`.
    pub all_results: bool,
    pub prefix: BString,
}

impl Sql {
    /// Finds each `:name`, as pgbench does even in strings and comments.
    /// `resolve` gives the slot of a name, or `None` to leave it as text.
    pub(super) fn new(text: Vec<u8>, mut resolve: impl FnMut(&[u8]) -> Option<Slot>) -> Self {
        let (mut references, mut parameters) = (Vec::new(), Vec::new());
        let mut parameterized = Vec::with_capacity(text.len());
        let mut copied = 0;
        for colon in memchr::memchr_iter(b':', &text) {
            let rest = &text[colon + 1..];
            let name = &rest[..rest.iter().take_while(|byte| is_name_byte(byte)).count()];
            if text[..colon].ends_with(b":") {
                continue;
            }
            let Some(slot) = resolve(name) else { continue };
            parameters.push(slot);
            parameterized.extend_from_slice(&text[copied..colon]);
            parameterized.extend_from_slice(format!("${}", parameters.len()).as_bytes());
            copied = colon + 1 + name.len();
            references.push(colon..copied);
        }
        parameterized.extend_from_slice(&text[copied..]);
        Sql {
            capture: None,
            text: text.into(),
            references: references.into(),
            parameters: parameters.into(),
            parameterized: parameterized.into(),
        }
    }

    /// Appends the text for the simple protocol. An unset variable stays as it was written.
    #[inline]
    pub fn write_simple(&self, variables: &Variables, out: &mut Vec<u8>) {
        let mut copied = 0;
        for (reference, &slot) in self.references.iter().zip(&self.parameters) {
            out.extend_from_slice(&self.text[copied..reference.start]);
            copied = match variables.write(slot, out) {
                true => reference.end,
                false => reference.start,
            };
        }
        out.extend_from_slice(&self.text[copied..]);
    }

    /// The text with `$1`, `$2`... in place of the variables.
    pub fn parameterized(&self) -> &[u8] {
        &self.parameterized
    }

    /// The variable of each parameter. One that is named twice is there twice.
    pub fn parameters(&self) -> &[Slot] {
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
