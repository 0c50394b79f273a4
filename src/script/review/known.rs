//! Which variables a script may count on.

use std::collections::HashSet;

use bstr::ByteSlice;

use crate::script::diagnostic::{Diagnostic, Span, closest};
use crate::script::{Slot, Symbols};

/// How many variables a misspelt one is compared with.
const MOST_SUGGESTED: usize = 1000;

/// The variables that something sets.
pub struct KnownVariables<'a> {
    pub symbols: &'a Symbols,
    pub slots: HashSet<Slot>,
    /// False if a data file, which names some, could not be read.
    pub is_complete: bool,
}

impl KnownVariables<'_> {
    pub fn lacks(&self, name: &[u8]) -> bool {
        let slot = self.symbols.get(name);
        self.is_complete && !slot.is_some_and(|slot| self.slots.contains(&slot))
    }

    pub fn complain(&self, name: &[u8], span: Span) -> Box<Diagnostic> {
        let names = (self.symbols.slots().take(MOST_SUGGESTED))
            .filter(|slot| self.slots.contains(slot))
            .filter_map(|slot| self.symbols.name(slot).to_str().ok());
        let name = name.as_bstr();
        let help = match closest(name, names.filter(|known| known.len() > 1)) {
            Some(known) => format!("did you mean :{known}?"),
            None => format!("set it with \\set, or pass -D {name}=VALUE here as to the run"),
        };
        Diagnostic::at(format!("nothing sets the variable \"{name}\""), span).with_help(help)
    }
}
