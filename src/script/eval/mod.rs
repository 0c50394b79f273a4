//! Evaluating meta-commands. Once its stack has grown, an expression allocates nothing.

mod cache;
mod code;
mod error;
mod function;
mod operator;

use std::sync::Arc;

pub use code::Expr;
use code::Instruction;
pub(super) use code::{Node, NodeId, Tree};
pub use error::EvalError;
use function::Caches;
pub(super) use function::{Function, SIGNATURES, Signature};
pub(super) use operator::Operator;

use super::program::Word;
use super::value::Value;
use super::{Random, ShellCommand, Sleep, Slot, Symbols, Variables, number};

/// The longest command line that pgbench hands to a shell.
const MAX_SHELL_BYTES: usize = 254;

/// Scratch space and caches, shared by the clients of one thread.
pub struct Evaluator {
    /// What `debug()` has been given, such as `int 5`, for the caller to print and remove.
    pub debug_output: Vec<String>,
    symbols: Arc<Symbols>,
    stack: Vec<Value>,
    caches: Box<Caches>,
    text: Vec<u8>,
}

impl Evaluator {
    pub fn new(symbols: Arc<Symbols>) -> Self {
        Evaluator {
            debug_output: Vec::new(),
            symbols,
            stack: vec![Value::NULL; 64],
            caches: Box::default(),
            text: Vec::new(),
        }
    }

    /// Runs a `\set`.
    #[inline]
    pub fn assign(
        &mut self,
        slot: Slot,
        expr: &Expr,
        variables: &mut Variables,
        random: &mut Random,
    ) -> Result<(), EvalError> {
        let value = self.evaluate(expr, variables, random)?;
        variables.set(slot, value);
        Ok(())
    }

    /// Decides an `\if` or `\elif`.
    #[inline]
    pub fn condition(
        &mut self,
        expr: &Expr,
        variables: &mut Variables,
        random: &mut Random,
    ) -> Result<bool, EvalError> {
        Ok(self.evaluate(expr, variables, random)?.is_truthy())
    }

    #[inline(always)]
    fn evaluate(
        &mut self,
        expr: &Expr,
        variables: &mut Variables,
        random: &mut Random,
    ) -> Result<Value, EvalError> {
        let Evaluator {
            symbols,
            stack,
            caches,
            debug_output,
            ..
        } = self;
        // No instruction pushes more than once, and none runs twice.
        if stack.len() < expr.code.len() {
            stack.resize(expr.code.len(), Value::NULL);
        }
        let mut stack = Stack {
            values: stack,
            depth: 0,
        };
        // The top of the stack stays out of memory.
        let mut top = Value::NULL;
        let mut code = expr.code.iter();
        while let Some(instruction) = code.next() {
            match *instruction {
                Instruction::Constant(value) => {
                    stack.push(top);
                    top = value;
                }
                Instruction::Variable(slot) => {
                    stack.push(top);
                    top = variables.value(slot, symbols)?;
                }
                Instruction::Apply(operator) => top = operator.apply(stack.pop(), top)?,
                Instruction::ApplyConstant(operator, right) => top = operator.apply(top, right)?,
                Instruction::ApplyVariable(operator, slot) => {
                    top = operator.apply(top, variables.value(slot, symbols)?)?;
                }
                Instruction::Call(function, count) => {
                    if function == Function::Debug {
                        debug_output.push(top.describe());
                    }
                    stack.push(top);
                    top = function.call(stack.pop_many(count.into()), random, caches)?;
                }
                Instruction::Not | Instruction::CheckBoolean if top.is_null() => {}
                Instruction::Not => top = (!top.to_boolean()?).into(),
                Instruction::CheckBoolean => top = top.to_boolean()?.into(),
                Instruction::ShortCircuit(deciding, target) => {
                    if top.is_null() || top.to_boolean()? == deciding {
                        code = expr.code[target..].iter();
                    } else {
                        top = stack.pop();
                    }
                }
                Instruction::JumpUnless(target) => {
                    if !top.is_truthy() {
                        code = expr.code[target..].iter();
                    }
                    top = stack.pop();
                }
                Instruction::Jump(target) => code = expr.code[target..].iter(),
                Instruction::Fail(ref error) => return Err(error.clone()),
            }
        }
        Ok(top)
    }

    /// How long a `\sleep` lasts. It may be negative.
    pub fn sleep_micros(&mut self, sleep: &Sleep, variables: &Variables) -> Result<i64, EvalError> {
        let count = match sleep.count {
            Word::Literal(ref text) => number::leading_int(text),
            Word::Variable(slot) => self.sleep_count(&sleep.name, slot, variables)?,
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
        let (name, text) = (self.symbols.name(slot), &mut self.text);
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
            match *word {
                Word::Literal(ref text) => line.extend_from_slice(text),
                Word::Variable(slot) if variables.write(slot, &mut line) => {}
                Word::Variable(slot) => {
                    let name = self.symbols.name(slot);
                    return Err(EvalError::join(&[
                        &command.program,
                        b": undefined variable \":",
                        name,
                        b"\"",
                    ]));
                }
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

    fn pop_many(&mut self, count: usize) -> &[Value] {
        self.depth -= count;
        &self.values[self.depth..][..count]
    }
}
