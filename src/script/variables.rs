//! Variables: their names, shared by a run, and their values, kept by each client.

use std::collections::BTreeMap;

use bstr::{BStr, BString, ByteSlice};

use super::EvalError;
use super::eval::Texts;
use super::feed::Feeds;
use super::list::{self, Element};
use super::stream::Share;
use super::value::{Kind, Value};

/// What every client starts with, the scale first.
pub const AUTOMATIC_VARIABLES: [&str; 4] = ["scale", "client_id", "default_seed", "random_seed"];

/// Where every client keeps one variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Slot(u32);

/// The names of all the variables of a run, and its data files.
#[derive(Clone, Debug, Default)]
pub struct Symbols {
    names: Vec<BString>,
    slots: BTreeMap<Vec<u8>, Slot>,
    pub feeds: Feeds,
    pub(super) calls_sequence: bool,
    /// Of the supplies that other groups of clients draw on too.
    pub(super) shares: Vec<Share>,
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

    pub fn intern_all(&mut self, other: &Symbols) {
        for name in other.slots.keys() {
            self.intern(name);
        }
    }

    /// A slot that no script can name.
    pub(super) fn nameless(&mut self) -> Slot {
        self.names.push(BString::default());
        Slot(self.names.len() as u32 - 1)
    }

    /// Those that have a name.
    pub(super) fn slots(&self) -> impl Iterator<Item = Slot> {
        (0..self.names.len() as u32)
            .map(Slot)
            .filter(|slot| !self.name(*slot).is_empty())
    }

    pub(super) fn starting_with(&self, prefix: &[u8]) -> impl Iterator<Item = Slot> {
        let from_prefix = self.slots.range(prefix.to_vec()..);
        let matching = from_prefix.take_while(move |(name, _)| name.starts_with(prefix));
        matching.map(|(_, slot)| *slot)
    }

    pub fn get(&self, name: &[u8]) -> Option<Slot> {
        self.slots.get(name).copied()
    }

    pub fn name(&self, slot: Slot) -> &BStr {
        self.names[slot.0 as usize].as_bstr()
    }
}

/// One client's variables.
#[derive(Clone, Debug)]
pub struct Variables {
    cells: Box<[Cell]>,
    /// A buffer for each variable that has ever held text.
    texts: Vec<Vec<u8>>,
    /// Whether any has ever held a list. Until then, no statement needs to look for one.
    has_had_list: bool,
}

#[derive(Clone, Copy, Debug, Default)]
struct Cell {
    /// For a list: how many elements the latest look-up passed, and the offset after them.
    bits: u64,
    /// `None` while the variable is unset, or holds text that no expression has used yet.
    kind: Option<Kind>,
    /// Text goes into SQL as it came, even after an expression has typed it.
    has_text: bool,
    /// What the text is to an expression. `None` if it came from `-D` or `\gset`: pgbench's own
    /// expressions then read a number or fail.
    text_kind: Option<Kind>,
    /// One more than an index into `texts`, or 0.
    buffer: u32,
}

impl Cell {
    /// The kind of a text that pgbench could not have put there.
    fn own_kind(self) -> Option<Kind> {
        self.text_kind.filter(|kind| *kind != Kind::NullColumn)
    }
}

impl Variables {
    /// Makes room for the names known so far, all unset.
    pub fn new(symbols: &Symbols) -> Self {
        Variables {
            cells: vec![Cell::default(); symbols.names.len()].into(),
            texts: Vec::new(),
            has_had_list: false,
        }
    }

    #[inline]
    pub fn as_ptr(&self) -> *const u8 {
        self.cells.as_ptr().cast()
    }

    #[inline]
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
        cell.text_kind = None;
        text.clone_into(&mut self.texts[cell.buffer as usize - 1]);
    }

    pub(super) fn set_textual(&mut self, slot: Slot, kind: Kind, text: &[u8]) {
        self.set_text(slot, text);
        let cell = &mut self.cells[slot.0 as usize];
        (cell.text_kind, cell.bits) = (Some(kind), 0);
        self.has_had_list |= kind == Kind::List;
    }

    /// Gives a variable the value that `source` has among `others`, if it has one.
    pub fn copy_from(&mut self, slot: Slot, others: &Variables, source: Slot) {
        let text_kind = others.cells[source.0 as usize].text_kind;
        match (others.text(source), text_kind, others.typed(source)) {
            (Some(text), Some(kind), _) => self.set_textual(slot, kind, text),
            (Some(text), None, _) => self.set_text(slot, text),
            (None, _, Some(value)) => self.set(slot, value),
            (None, _, None) => {}
        }
    }

    /// Sets a column of `\gset` or `\aset`.
    pub fn set_column(&mut self, slot: Slot, value: Option<&[u8]>) {
        match value {
            Some(text) => self.set_text(slot, text),
            None => self.set_textual(slot, Kind::NullColumn, b""),
        }
    }

    /// Sets a column of `\foreach`, which is like a data file's cell.
    pub fn set_untyped(&mut self, slot: Slot, value: Option<&[u8]>) {
        match value {
            Some(text) => self.set_textual(slot, Kind::Untyped, text),
            None => self.set(slot, Value::NULL),
        }
    }

    #[inline]
    pub(super) fn has_had_list(&self) -> bool {
        self.has_had_list
    }

    #[inline]
    pub(super) fn list(&self, slot: Slot) -> Option<&[u8]> {
        let is_list = self.cells[slot.0 as usize].text_kind == Some(Kind::List);
        is_list.then(|| self.text(slot)).flatten()
    }

    /// An element, from 0, of a variable that holds a list. The search starts where the last one
    /// ended, so that a loop over the list takes linear time.
    pub(super) fn element(&mut self, slot: Slot, index: usize) -> Option<Element<'_>> {
        let cell = &mut self.cells[slot.0 as usize];
        let mut elements = list::elements(&self.texts[cell.buffer as usize - 1]);
        let mut passed = (cell.bits >> 32) as usize;
        match (1..=index).contains(&passed) {
            true => elements.offset = cell.bits as u32 as usize,
            false => passed = 0,
        }
        if index > passed {
            elements.nth(index - passed - 1)?;
        }
        cell.bits = (index as u64) << 32 | elements.offset as u64;
        elements.next()
    }

    /// Whether it holds text that pgbench could not have put there.
    #[inline]
    pub(super) fn is_textual(&self, slot: Slot) -> bool {
        let cell = &self.cells[slot.0 as usize];
        cell.has_text && cell.own_kind().is_some()
    }

    pub(super) fn is_null(&self, slot: Slot) -> bool {
        let cell = &self.cells[slot.0 as usize];
        match cell.has_text {
            true => cell.text_kind == Some(Kind::NullColumn),
            false => cell.kind == Some(Kind::Null),
        }
    }

    pub fn is_set(&self, slot: Slot) -> bool {
        let cell = &self.cells[slot.0 as usize];
        cell.has_text || cell.kind.is_some()
    }

    /// Appends the text that stands for the variable in SQL. Returns false if it is unset.
    #[inline(always)]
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
    pub(super) fn value(
        &mut self,
        slot: Slot,
        symbols: &Symbols,
        texts: &mut Texts,
    ) -> Result<Value, EvalError> {
        if let Some(value) = self.typed(slot) {
            return Ok(value);
        }
        self.type_text(slot, symbols, texts)
    }

    /// The value for an expression that pgbench lacks, to which any text is text as it came.
    #[inline]
    pub(super) fn value_or_text(
        &mut self,
        slot: Slot,
        symbols: &Symbols,
        texts: &mut Texts,
    ) -> Result<Value, EvalError> {
        let kind = self.cells[slot.0 as usize].text_kind;
        match self.text(slot) {
            Some(text) => texts.add(kind.unwrap_or(Kind::Untyped), text),
            None => self.value(slot, symbols, texts),
        }
    }

    #[cold]
    fn type_text(
        &mut self,
        slot: Slot,
        symbols: &Symbols,
        texts: &mut Texts,
    ) -> Result<Value, EvalError> {
        let name = symbols.name(slot);
        let Some(text) = self.text(slot) else {
            return Err(EvalError::join(&[b"undefined variable \"", name, b"\""]));
        };
        if let Some(kind) = self.cells[slot.0 as usize].own_kind() {
            return texts.add(kind, text);
        }
        let value = Value::from_text(name, text)?;
        self.set(slot, value);
        self.cells[slot.0 as usize].has_text = true;
        Ok(value)
    }

    #[inline]
    pub(super) fn int(&self, slot: Slot) -> Option<i64> {
        let cell = self.cells.get(slot.0 as usize)?;
        (cell.kind == Some(Kind::Int)).then_some(cell.bits as i64)
    }

    #[inline]
    pub(super) fn typed(&self, slot: Slot) -> Option<Value> {
        let Cell { kind, bits, .. } = self.cells[slot.0 as usize];
        Some(Value { kind: kind?, bits })
    }

    #[inline]
    pub(super) fn text(&self, slot: Slot) -> Option<&[u8]> {
        let cell = &self.cells[slot.0 as usize];
        cell.has_text
            .then(|| &self.texts[cell.buffer as usize - 1][..])
    }
}
