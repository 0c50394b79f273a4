//! Evaluating meta-commands. Once its stack has grown, an expression allocates nothing.

mod cache;
mod code;
mod error;
mod extension;
mod format;
mod function;
mod integer;
mod json;
mod lists;
mod operator;
mod plain_text;
mod signature;
mod strings;
mod texts;
mod tree;

use std::sync::Arc;

use bstr::ByteSlice;

use code::Instruction;
pub use code::{Expr, Field};
pub use error::EvalError;
pub(super) use extension::Extension;
use function::Caches;
pub(super) use function::Function;
use integer::Inputs;
pub(super) use operator::Operator;
pub(super) use signature::{Callee, SIGNATURES, Signature};
pub(super) use texts::Texts;
pub(super) use tree::{Node, NodeId, Tree};

use super::program::{Loop, ShellWord, SleepCount};
use super::value::{Kind, Value};
use super::{Quoting, Setting, ShellCommand, Sleep, Slot, Stream, Symbols, Variables, number};

/// The longest command line that pgbench hands to a shell.
const MAX_SHELL_BYTES: usize = 254;
const MAX_ROW_BYTES: usize = 256 << 20;

/// Scratch space and caches, shared by the clients of one thread.
pub struct Evaluator {
    /// What `debug()` has been given, such as `int 5`, for the caller to print and remove.
    pub debug_output: Vec<String>,
    symbols: Arc<Symbols>,
    stack: Vec<Value>,
    caches: Box<Caches>,
    texts: Texts,
    setting: Setting,
}

impl Evaluator {
    pub fn new(symbols: Arc<Symbols>, setting: Setting) -> Self {
        Evaluator {
            debug_output: Vec::new(),
            symbols,
            stack: vec![Value::NULL; 64],
            caches: Box::default(),
            texts: Texts::default(),
            setting,
        }
    }

    /// Runs a `\set`.
    #[inline(always)]
    pub fn assign(
        &mut self,
        slot: Slot,
        expr: &Expr,
        variables: &mut Variables,
        stream: &mut Stream,
    ) -> Result<(), EvalError> {
        let value = self.evaluate(expr, variables, stream)?;
        match value.is_textual() {
            true => variables.set_textual(slot, value.kind, self.texts.get(value)),
            false => variables.set(slot, value),
        }
        Ok(())
    }

    /// Decides an `\if` or `\elif`.
    #[inline(always)]
    pub fn condition(
        &mut self,
        expr: &Expr,
        variables: &mut Variables,
        stream: &mut Stream,
    ) -> Result<bool, EvalError> {
        let value = self.evaluate(expr, variables, stream)?;
        Ok(self.texts.scalar(value)?.is_truthy())
    }

    /// The message of an `\assert`. It draws from a copy, as it is not shown for every failure.
    pub fn message(
        &mut self,
        expr: &Expr,
        variables: &mut Variables,
        stream: &Stream,
    ) -> Result<&[u8], EvalError> {
        let value = self.evaluate(expr, variables, &mut stream.clone())?;
        let text = self.texts.text_of(value)?;
        Ok(self.texts.get(text))
    }

    /// Starts a `\for`, and tells whether its body is to run.
    pub fn enter_loop(
        &mut self,
        header: &Loop,
        variables: &mut Variables,
        stream: &mut Stream,
    ) -> Result<bool, EvalError> {
        let mut bound = |expr| {
            let value = self.evaluate(expr, variables, stream)?;
            self.texts.scalar(value)?.to_int()
        };
        let (first, last) = (bound(&header.from)?, bound(&header.to)?);
        variables.set_int(header.variable, first);
        variables.set_int(header.current, first);
        variables.set_int(header.last, last);
        Ok(first <= last)
    }

    /// Appends a `\row` as a line of COPY's text format.
    pub fn write_row(
        &mut self,
        fields: &[Field],
        variables: &mut Variables,
        stream: &mut Stream,
        quoting: &Quoting,
        out: &mut Vec<u8>,
    ) -> Result<(), EvalError> {
        for (index, field) in fields.iter().enumerate() {
            if index > 0 {
                out.push(b'\t');
            }
            let inputs = self.inputs(variables, stream);
            let plain = field.as_plain_text.as_ref();
            if plain.and_then(|it| it.write(inputs, out)).is_none() {
                match self.run_code(&field.code, variables, stream)? {
                    value if value.stands_for_null() => out.extend_from_slice(br"\N"),
                    value if value.is_textual() => {
                        quoting.write_copy_field(self.texts.get(value), out)
                    }
                    value => value.write(out),
                }
            }
            if out.len() > MAX_ROW_BYTES {
                let mib = MAX_ROW_BYTES >> 20;
                return Err(EvalError::new(format!("row is longer than {mib} MiB")));
            }
        }
        out.push(b'\n');
        Ok(())
    }

    /// How many bytes of text were made since that was last taken: a measure of the time spent.
    pub fn text_volume(&self) -> usize {
        self.texts.written
    }

    pub fn take_text_volume(&mut self) -> usize {
        std::mem::take(&mut self.texts.written)
    }

    #[inline(always)]
    fn evaluate(
        &mut self,
        expr: &Expr,
        variables: &mut Variables,
        stream: &mut Stream,
    ) -> Result<Value, EvalError> {
        let inputs = &mut self.inputs(variables, stream);
        match expr.on_integers.as_ref().and_then(|it| it.evaluate(inputs)) {
            Some(value) => Ok(value),
            None => self.run_code(&expr.code, variables, stream),
        }
    }

    #[inline(always)]
    fn inputs<'a>(&'a mut self, variables: &'a Variables, stream: &'a mut Stream) -> Inputs<'a> {
        Inputs {
            variables,
            random: &mut stream.random,
            caches: &mut self.caches,
        }
    }

    #[inline(never)]
    fn run_code(
        &mut self,
        instructions: &[Instruction],
        variables: &mut Variables,
        stream: &mut Stream,
    ) -> Result<Value, EvalError> {
        let Evaluator {
            symbols,
            stack,
            caches,
            debug_output,
            texts,
            setting,
        } = self;
        texts.bytes.clear();
        // No instruction pushes more than once, and none runs twice.
        if stack.len() < instructions.len() {
            stack.resize(instructions.len(), Value::NULL);
        }
        let mut stack = Stack {
            values: stack,
            depth: 0,
        };
        // The top of the stack stays out of memory.
        let mut top = Value::NULL;
        let mut code = instructions.iter();
        while let Some(instruction) = code.next() {
            match *instruction {
                Instruction::Constant(value) => {
                    stack.push(top);
                    top = value;
                }
                Instruction::Variable(slot) => {
                    stack.push(top);
                    top = variables.value(slot, symbols, texts)?;
                }
                Instruction::Apply(operator) => top = texts.apply(operator, stack.pop(), top)?,
                Instruction::ApplyConstant(operator, right) => {
                    top = texts.apply(operator, top, right)?
                }
                Instruction::ApplyVariable(operator, slot) => {
                    let right = variables.value(slot, symbols, texts)?;
                    top = texts.apply(operator, top, right)?;
                }
                Instruction::Call(function, count) => {
                    if function == Function::Debug {
                        debug_output.push(texts.describe(top));
                    }
                    stack.push(top);
                    top = function.call(
                        stack.pop_many(count.into()),
                        texts,
                        &mut stream.random,
                        caches,
                    )?;
                }
                Instruction::Not | Instruction::CheckBoolean if top.is_null() => {}
                Instruction::Not => top = (!texts.scalar(top)?.to_boolean()?).into(),
                Instruction::CheckBoolean => top = texts.scalar(top)?.to_boolean()?.into(),
                Instruction::ShortCircuit(deciding, target) => {
                    top = texts.scalar(top)?;
                    if top.is_null() || top.to_boolean()? == deciding {
                        code = instructions[target..].iter();
                    } else {
                        top = stack.pop();
                    }
                }
                Instruction::JumpUnless(target) => {
                    if !texts.scalar(top)?.is_truthy() {
                        code = instructions[target..].iter();
                    }
                    top = stack.pop();
                }
                Instruction::Jump(target) => code = instructions[target..].iter(),
                Instruction::Fail(ref error) => return Err(error.clone()),
                Instruction::Text(ref text) => {
                    stack.push(top);
                    top = texts.add(Kind::Text, text)?;
                }
                Instruction::VariableOrText(slot) => {
                    stack.push(top);
                    top = variables.value_or_text(slot, symbols, texts)?;
                }
                Instruction::CompareVariables(operator, left, right) => {
                    let as_text = variables.is_textual(left) || variables.is_textual(right);
                    let mut load = |slot| match as_text {
                        true => variables.value_or_text(slot, symbols, texts),
                        false => variables.value(slot, symbols, texts),
                    };
                    let (left, right) = (load(left)?, load(right)?);
                    stack.push(top);
                    top = texts.apply(operator, left, right)?;
                }
                Instruction::Concatenate => top = texts.concatenate(stack.pop(), top)?,
                Instruction::CallExtension(function, count) => {
                    stack.push(top);
                    top = function.call(stack.pop_many(count as usize), texts, stream, *setting)?;
                }
                Instruction::ElementOf(slot) if variables.list(slot).is_some() => {
                    let element = lists::index(top, texts)?;
                    let element = element.and_then(|index| variables.element(slot, index));
                    top = lists::value_of(element, texts)?;
                }
                Instruction::ElementOf(slot) => {
                    let list = variables.value_or_text(slot, symbols, texts)?;
                    top = Extension::Element.call(&[list, top], texts, stream, *setting)?;
                }
            }
        }
        Ok(top)
    }

    /// How long a `\sleep` lasts. It may be negative.
    pub fn sleep_micros(&mut self, sleep: &Sleep, variables: &Variables) -> Result<i64, EvalError> {
        let count = match sleep.count {
            SleepCount::Fixed(count) => count,
            SleepCount::Variable(slot) => self.sleep_count(&sleep.name, slot, variables)?,
        };
        Ok(count.saturating_mul(sleep.unit_micros))
    }

    /// pgbench reads the variable's text, so `1.9` and `1e+20` both mean 1.
    fn sleep_count(
        &mut self,
        command: &[u8],
        slot: Slot,
        variables: &Variables,
    ) -> Result<i64, EvalError> {
        let (name, text) = (self.symbols.name(slot), &mut self.texts.bytes);
        text.clear();
        if !variables.write(slot, text) {
            return Err(EvalError::join(&[
                command,
                b": undefined variable \"",
                name,
                b"\"",
            ]));
        }
        match number::leading_int(text) {
            0 if !text.first().is_some_and(u8::is_ascii_digit) => Err(EvalError::join(&[
                command,
                b": invalid sleep time \"",
                text,
                b"\" for variable \"",
                name,
                b"\"",
            ])),
            count => Ok(count),
        }
    }

    /// The command line of a `\shell` or `\setshell`.
    pub fn shell_line(
        &self,
        command: &ShellCommand,
        variables: &Variables,
    ) -> Result<Vec<u8>, EvalError> {
        let mut line = Vec::new();
        for (index, word) in command.words.iter().enumerate() {
            if index > 0 {
                line.push(b' ');
            }
            let undefined = |slot, quote: &[u8]| {
                let name = self.symbols.name(slot);
                let intro = b": undefined variable \":";
                EvalError::join(&[&command.program, intro, quote, name, quote, b"\""])
            };
            let start = line.len();
            match *word {
                ShellWord::Literal(ref text) => line.extend_from_slice(text),
                ShellWord::Variable(slot) if variables.write(slot, &mut line) => {}
                ShellWord::Variable(slot) => return Err(undefined(slot, b"")),
                ShellWord::Quoted(slot) if variables.write(slot, &mut line) => {
                    let value = line.split_off(start).replace("'", r"'\''");
                    line.extend([b"'", &value[..], b"'"].concat());
                }
                ShellWord::Quoted(slot) => return Err(undefined(slot, b"'")),
            }
            if line.len() > MAX_SHELL_BYTES {
                return Err(EvalError::join(&[
                    &command.program,
                    b": shell command is too long",
                ]));
            }
        }
        Ok(line)
    }
}

impl Loop {
    /// Steps the variable, and tells whether the body is to run again.
    #[inline]
    pub fn advance(&self, variables: &mut Variables) -> bool {
        let read = |slot| variables.typed(slot).map_or(0, |value| value.bits as i64);
        let current = read(self.current);
        let goes_on = current < read(self.last);
        if goes_on {
            variables.set_int(self.current, current + 1);
            variables.set_int(self.variable, current + 1);
        }
        goes_on
    }
}

/// A stack whose depth can stay in a register, as a `Vec`'s cannot.
struct Stack<'a> {
    values: &'a mut [Value],
    depth: usize,
}

impl Stack<'_> {
    fn push(&mut self, value: Value) {
        self.values[self.depth] = value;
        self.depth += 1;
    }

    fn pop(&mut self) -> Value {
        self.depth -= 1;
        self.values[self.depth]
    }

    fn pop_many(&mut self, count: usize) -> &mut [Value] {
        self.depth -= count;
        &mut self.values[self.depth..][..count]
    }
}
