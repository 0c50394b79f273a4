//! A script in the making: its statements, and a variable for each set of slots with equal values.

use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::quality::FixedState;
use foldhash::{HashMap, HashSet};

use super::loops::{self, Loop};
use super::names::Names;
use crate::import::log::Micros;
use crate::import::omission::Amount;
use crate::import::sample::Sample;
use crate::import::sql::{Form, Part, Role, Slot, Template, Value, Values};

pub struct Draft<'a> {
    pub name: String,
    pub amount: Amount,
    pub templates: Vec<Template<'a>>,
    /// Of each sample, in order. A sample is a row of the feed.
    pub times: Vec<Micros>,
    pub loops: Vec<Loop>,
    /// For each statement, the rows and rounds in which it ran.
    pub runs: Vec<Vec<(u32, u32)>>,
    pub variables: Vec<Variable<'a>>,
    /// For each statement, what fills each of its slots.
    pub uses: Vec<Vec<Use<'a>>>,
    /// The keys that the script makes.
    pub made: Vec<Made>,
}

pub struct Variable<'a> {
    pub name: String,
    pub source: Source,
    /// Statements and their slots, in order.
    pub slots: Vec<(usize, usize)>,
    pub cells: Vec<Cell<'a>>,
    /// Whether it changes from round to round of a loop. Otherwise it has one cell a row.
    pub is_per_round: bool,
    pub is_constant: bool,
    /// Whether it comes from a second row of the feed, so that a key of several columns is new.
    pub is_redrawn: bool,
    /// Whether its texts spell arrays.
    is_array: bool,
}

#[derive(Clone, Copy)]
pub struct Cell<'a> {
    pub row: u32,
    pub round: u32,
    pub value: Value<'a>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    Logged,
    /// An earlier statement's result, which the variable is named after.
    Returned,
    /// An expression.
    Fresh(String),
    /// A key that this client made in an earlier transaction, in all rows or in the marked ones.
    Recent {
        key: usize,
        is_always: bool,
        /// Which of the key's queues it comes from, if each key may be used only once.
        consumer: Option<usize>,
    },
}

#[derive(Clone, Copy)]
pub struct Use<'a> {
    pub variable: usize,
    /// The variable of the id that each array here repeats, as a bulk insert has its parent's.
    pub element: Option<usize>,
    pub first: Value<'a>,
    /// Whether the application ever sent a parameter here.
    pub is_bound: bool,
    /// Whether all its values are numbers or truth values, which need no quotes.
    pub is_bare: bool,
    /// The type of its numbers, if all that is not NULL was written as a number.
    pub number_type: Option<&'static str>,
}

pub struct Made {
    pub key: usize,
    pub statement: usize,
    pub variable: String,
    /// What `\gset` puts before the result's columns, if the server makes the key.
    pub prefix: Option<String>,
}

/// What slots share a variable by: their values, and for a constant also its column or its place.
type Identity = (u64, Option<String>, Option<(usize, usize)>);

/// `None` unless every value can be converted.
fn converted<'a>(
    cells: &[Cell<'a>],
    convert: impl Fn(Value<'a>) -> Option<Value<'a>>,
) -> Option<Vec<Cell<'a>>> {
    let cell = |cell: &Cell<'a>| convert(cell.value).map(|value| Cell { value, ..*cell });
    cells.iter().map(cell).collect()
}

impl<'a> Draft<'a> {
    pub fn new(
        name: String,
        amount: Amount,
        templates: Vec<Template<'a>>,
        samples: &[&'a Sample],
    ) -> Self {
        let mut loops = loops::find(samples, templates.len());
        let mut runs = vec![Vec::new(); templates.len()];
        let mut columns =
            Vec::from_iter(templates.iter().map(|it| vec![Vec::new(); it.slots.len()]));
        for (row, sample) in samples.iter().enumerate() {
            let mut values = Values(&sample.values);
            for (place, round) in loops::follow(sample, row, &mut loops) {
                let row = row as u32;
                runs[place].push((row, round));
                for (cells, value) in columns[place].iter_mut().zip(&mut values) {
                    cells.push(Cell { row, round, value });
                }
            }
        }
        let mut draft = Draft {
            name,
            amount,
            templates,
            times: samples.iter().map(|sample| sample.time).collect(),
            loops,
            runs,
            variables: Vec::new(),
            uses: Vec::new(),
            made: Vec::new(),
        };
        draft.add_variables(columns);
        draft
    }

    fn add_variables(&mut self, columns: Vec<Vec<Vec<Cell<'a>>>>) {
        let mut known = HashMap::default();
        for (statement, columns) in columns.into_iter().enumerate() {
            let mut uses = Vec::new();
            for (slot, mut cells) in columns.into_iter().enumerate() {
                let template = &self.templates[statement];
                let Slot { part, is_array, .. } = template.slots[slot];
                // `IN (7)` is how some ORMs name one row.
                if template.parts[part].0 == Part::List {
                    cells = converted(&cells, Value::only_element).unwrap_or(cells);
                }
                let ids = converted(&cells, |it| it.repeated_id().filter(|_| is_array));
                let mut own = self.add_use((statement, slot), cells, &mut known);
                self.variables[own.variable].is_array |= is_array;
                own.element =
                    ids.map(|it| self.add_use((statement, slot), it, &mut known).variable);
                uses.push(own);
            }
            self.uses.push(uses);
        }
    }

    fn add_use(
        &mut self,
        (statement, slot): (usize, usize),
        cells: Vec<Cell<'a>>,
        known: &mut HashMap<Identity, usize>,
    ) -> Use<'a> {
        let mut own = Use::of(&cells);
        let variable = Variable::of(cells);
        own.is_bound &=
            !(variable.is_constant && self.templates[statement].must_match_another(slot));
        // Small constants are often equal by chance.
        let is_telling = !variable.is_constant || self.times.len() == 1 && own.first.text.len() > 2;
        let column = (!is_telling).then_some(&self.templates[statement].slots[slot].column);
        let identity = (
            variable.fingerprint(),
            column.cloned(),
            (!is_telling && !own.is_bound).then_some((statement, slot)),
        );
        own.variable = *known.entry(identity).or_insert(self.variables.len());
        if own.variable == self.variables.len() {
            self.variables.push(variable);
        }
        self.variables[own.variable].slots.push((statement, slot));
        own
    }

    /// Once all ties are known, an array whose id has none stays as it was logged.
    pub fn settle_arrays(&mut self) {
        for (statement, uses) in self.uses.iter_mut().enumerate() {
            for (slot, own) in uses.iter_mut().enumerate() {
                let is_untied = |id: &mut usize| self.variables[*id].source == Source::Logged;
                if let Some(id) = own.element.take_if(is_untied) {
                    self.variables[id]
                        .slots
                        .retain(|at| *at != (statement, slot));
                }
                self.variables[own.variable].is_constant &= own.element.is_none();
            }
        }
    }

    /// Names the variables that are still without a name, those that the script will show first.
    pub fn name_variables(&mut self) {
        let mut names = Names::default();
        let mut order = Vec::from_iter(0..self.variables.len());
        order.sort_by_key(|index| {
            self.variables[*index]
                .slots
                .iter()
                .all(|at| self.is_constant(*at))
        });
        for index in order {
            let slot = self
                .slots(&self.variables[index])
                .min_by_key(|it| (it.column.is_empty(), it.role == Role::Other));
            if let Some(slot) = slot.filter(|_| self.variables[index].name.is_empty()) {
                let variable = &self.variables[index];
                let is_list =
                    variable.is_array || variable.values().take(1).any(|it| it.form == Form::List);
                self.variables[index].name = names.take_for(slot, is_list);
            }
        }
    }

    /// Whether a slot always held the same constant, which can stay in the SQL.
    pub fn is_constant(&self, (statement, slot): (usize, usize)) -> bool {
        let own = &self.uses[statement][slot];
        let variable = &self.variables[own.variable];
        variable.is_constant && variable.source == Source::Logged && !own.is_bound
    }

    pub fn slots<'s>(&'s self, variable: &'s Variable) -> impl Iterator<Item = &'s Slot> {
        variable
            .slots
            .iter()
            .map(|(statement, slot)| &self.templates[*statement].slots[*slot])
    }

    pub fn loop_of(&self, statement: usize) -> Option<usize> {
        self.loops
            .iter()
            .position(|it| it.places.contains(&statement))
    }

    /// How many of the log's transactions each row stands for.
    pub fn weight_of_row(&self) -> f64 {
        self.amount.transactions as f64 / self.times.len() as f64
    }
}

impl<'a> Use<'a> {
    fn of(cells: &[Cell<'a>]) -> Self {
        let values = || cells.iter().map(|cell| cell.value);
        let numbers = || values().filter(|value| !value.is_null());
        let is_number = numbers().count() > 0 && numbers().all(|value| value.form == Form::Number);
        let widest = || {
            numbers().try_fold(0, |widest: u64, value| {
                Some(widest.max(value.integer()?.unsigned_abs()))
            })
        };
        Use {
            variable: 0,
            element: None,
            first: values().next().unwrap_or(Value {
                form: Form::Null,
                text: b"",
            }),
            is_bound: values().any(Value::is_bound),
            is_bare: values().all(|value| matches!(value.form, Form::Number | Form::Boolean)),
            number_type: is_number.then(|| match widest() {
                Some(widest) if widest <= i32::MAX as u64 => "int",
                Some(_) => "bigint",
                None => "numeric",
            }),
        }
    }
}

impl<'a> Variable<'a> {
    fn of(mut cells: Vec<Cell<'a>>) -> Self {
        let differ = |pair: &[Cell]| pair[0].value.content() != pair[1].value.content();
        let is_per_round = cells
            .windows(2)
            .any(|pair| pair[0].row == pair[1].row && differ(pair));
        if !is_per_round {
            cells.dedup_by_key(|cell| cell.row);
            cells.iter_mut().for_each(|cell| cell.round = 0);
        }
        Variable {
            name: String::new(),
            source: Source::Logged,
            slots: Vec::new(),
            is_constant: !cells.windows(2).any(differ),
            cells,
            is_per_round,
            is_redrawn: false,
            is_array: false,
        }
    }

    fn fingerprint(&self) -> u64 {
        let mut hasher = FixedState::default().build_hasher();
        for cell in &self.cells {
            (
                cell.row,
                cell.round,
                cell.value.content(),
                cell.value.form == Form::List,
            )
                .hash(&mut hasher);
        }
        hasher.finish()
    }

    /// Those that are not NULL.
    pub fn values(&self) -> impl Iterator<Item = Value<'a>> + Clone {
        self.cells
            .iter()
            .map(|cell| cell.value)
            .filter(|value| !value.is_null())
    }

    /// Whether it still takes single values from the log.
    pub fn is_open(&self) -> bool {
        let first = self.values().next();
        self.source == Source::Logged
            && !self.is_array
            && first.is_some_and(|it| !matches!(it.form, Form::List | Form::Boolean))
    }

    pub fn distinct_values(&self) -> usize {
        HashSet::from_iter(self.values().map(|value| value.text)).len()
    }

    pub fn never_repeats(&self) -> bool {
        self.distinct_values() == self.values().count()
    }

    pub fn integers(&self) -> Option<Vec<i64>> {
        self.values().map(Value::integer).collect()
    }
}
