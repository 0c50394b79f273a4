//! Variables: their names, shared by a run, and their values, kept by each client.

use std::collections::HashMap;

use bstr::{BStr, BString, ByteSlice};

use super::EvalError;
use super::value::{Kind, Value};

/// Where every client keeps one variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot(u32);

/// The names of all the variables of a run.
#[derive(Clone, Debug, Default)]
pub struct Symbols {
    names: Vec<BString>,
    slots: HashMap<Vec<u8>, Slot>,
}

impl Symbols {
    /// The slot of a name, which is added if it is new.
    pub fn intern(&mut self, name: &[u8]) -> Slot {
        self.get(name).unwrap_or_else(|| {
            let slot = Slot(self.names.len() as u32);
            self.names.push(name.into());
            self.slots.insert(name.into(), slot);
            slot
        })
    }

    pub fn get(&self, name: &[u8]) -> Option<Slot> {
        self.slots.get(name).copied()
    }

    pub fn name(&self, slot: Slot) -> &BStr {
        self.names[slot.0 as usize].as_bstr()
    }
}

pub(super) fn is_name_byte(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_' || !byte.is_ascii()
}

/// Whether a variable may be called so.
pub fn is_variable_name(name: &[u8]) -> bool {
    name.first().is_some_and(|first| !first.is_ascii_digit()) && name.iter().all(is_name_byte)
}

/// One client's variables.
#[derive(Clone, Debug)]
pub struct Variables {
    cells: Box<[Cell]>,
    /// A buffer for each variable that has ever held text.
    texts: Vec<Vec<u8>>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Cell {
    bits: u64,
    /// `None` while the variable is unset, or holds text that no expression has used yet.
    kind: Option<Kind>,
    /// Text goes into SQL as it came, even after an expression has typed it.
    has_text: bool,
    /// One more than an index into `texts`, or 0.
    buffer: u32,
}

impl Variables {
    /// Makes room for the names known so far, all unset.
    pub fn new(symbols: &Symbols) -> Self {
        Variables {
            cells: vec![Cell::default(); symbols.names.len()].into(),
            texts: Vec::new(),
        }
    }

    pub fn set_int(&mut self, slot: Slot, int: i64) {
        self.set(slot, int.into());
    }

    pub fn set_text(&mut self, slot: Slot, text: &[u8]) {
        let cell = &mut self.cells[slot.0 as usize];
        if cell.buffer == 0 {
            self.texts.push(Vec::new());
            cell.buffer = self.texts.len() as u32;
        }
        cell.kind = None;
        cell.has_text = true;
        text.clone_into(&mut self.texts[cell.buffer as usize - 1]);
    }

    pub fn is_set(&self, slot: Slot) -> bool {
        let cell = &self.cells[slot.0 as usize];
        cell.has_text || cell.kind.is_some()
    }

    /// Appends the text that stands for the variable in SQL. Returns false if it is unset.
    #[inline]
    pub fn write(&self, slot: Slot, out: &mut Vec<u8>) -> bool {
        match (self.text(slot), self.typed(slot)) {
            (Some(text), _) => out.extend_from_slice(text),
            (None, Some(value)) => value.write(out),
            (None, None) => return false,
        }
        true
    }

    #[inline]
    pub(super) fn set(&mut self, slot: Slot, value: Value) {
        let cell = &mut self.cells[slot.0 as usize];
        cell.bits = value.bits;
        cell.kind = Some(value.kind);
        cell.has_text = false;
    }

    /// The value for an expression.
    #[inline]
    pub(super) fn value(&mut self, slot: Slot, symbols: &Symbols) -> Result<Value, EvalError> {
        if let Some(value) = self.typed(slot) {
            return Ok(value);
        }
        self.type_text(slot, symbols)?;
        Ok(self.typed(slot).expect("it has just been typed"))
    }

    #[cold]
    fn type_text(&mut self, slot: Slot, symbols: &Symbols) -> Result<(), EvalError> {
        let name = symbols.name(slot);
        let Some(text) = self.text(slot) else {
            return Err(EvalError::join(&[b"undefined variable \"", name, b"\""]));
        };
        self.set(slot, Value::from_text(name, text)?);
        self.cells[slot.0 as usize].has_text = true;
        Ok(())
    }

    #[inline]
    fn typed(&self, slot: Slot) -> Option<Value> {
        let Cell { kind, bits, .. } = self.cells[slot.0 as usize];
        Some(Value { kind: kind?, bits })
    }

    #[inline]
    fn text(&self, slot: Slot) -> Option<&[u8]> {
        let cell = &self.cells[slot.0 as usize];
        cell.has_text
            .then(|| &self.texts[cell.buffer as usize - 1][..])
    }
}
