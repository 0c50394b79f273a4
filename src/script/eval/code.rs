//! From an expression's tree to flat code for a stack machine.

use super::EvalError;
use super::extension::Extension;
use super::function::Function;
use super::integer::IntegerExpr;
use super::operator::Operator;
use super::plain_text::PlainText;
use super::signature::Callee;
use super::tree::{Node, NodeId, Tree};
use crate::script::Slot;
use crate::script::value::Value;

/// More arguments than this are an error, but only once the call is reached.
const MAX_ARGUMENTS: usize = 16;

/// A compiled expression. The default is NULL.
#[derive(Clone, Debug, Default)]
pub struct Expr {
    pub(super) code: Box<[Instruction]>,
    pub(super) on_integers: Option<IntegerExpr>,
}

/// One value of a `\row`.
#[derive(Clone, Debug)]
pub struct Field {
    pub(super) code: Box<[Instruction]>,
    pub(super) as_plain_text: Option<PlainText>,
}

/// Each takes its operands from the top of the stack, and leaves its result there.
#[derive(Clone, Debug)]
pub(super) enum Instruction {
    Constant(Value),
    Variable(Slot),
    Apply(Operator),
    /// Carries its right operand, which saves a push and a pop.
    ApplyConstant(Operator, Value),
    ApplyVariable(Operator, Slot),
    Call(Function, u8),
    Not,
    /// Jumps if the top decides an AND or OR, by being NULL or this value. Else drops it.
    ShortCircuit(bool, usize),
    /// Lets a boolean or NULL pass.
    CheckBoolean,
    /// Drops the top.
    JumpUnless(usize),
    Jump(usize),
    Fail(EvalError),
    Text(Box<[u8]>),
    /// A variable whose text, if it has any, is not read as a number until one is needed.
    VariableOrText(Slot),
    /// Compares as text if either variable holds text that pgbench could not have set.
    CompareVariables(Operator, Slot, Slot),
    Concatenate,
    CallExtension(Extension, u32),
    /// `element(:name, top)`, which need not copy the list.
    ElementOf(Slot),
}

enum Step {
    Visit(NodeId),
    Emit(Instruction),
    /// Emits an instruction that jumps to where the matching `Land` will be.
    Leap(Instruction),
    /// Emits a jump, and lands the latest open one after it.
    Otherwise,
    /// Points the latest open jump here.
    Land,
}

impl Tree {
    pub fn compile(&self, root: NodeId) -> Expr {
        Expr {
            code: self.code_of(root),
            on_integers: IntegerExpr::of(self, root),
        }
    }

    pub fn compile_field(&self, root: NodeId) -> Field {
        Field {
            code: self.code_of(root),
            as_plain_text: PlainText::of(self, root),
        }
    }

    fn code_of(&self, root: NodeId) -> Box<[Instruction]> {
        let mut code = Vec::new();
        let mut open_jumps = Vec::new();
        let mut steps = vec![Step::Visit(root)];
        while let Some(step) = steps.pop() {
            match step {
                Step::Visit(node) => steps.extend(self.steps_of(node).into_iter().rev()),
                Step::Emit(instruction) => code.push(instruction),
                Step::Leap(instruction) => {
                    open_jumps.push(code.len());
                    code.push(instruction);
                }
                Step::Otherwise => {
                    code.push(Instruction::Jump(0));
                    land(&mut code, &mut open_jumps);
                    open_jumps.push(code.len() - 1);
                }
                Step::Land => land(&mut code, &mut open_jumps),
            }
        }
        code.into()
    }

    fn steps_of(&self, node: NodeId) -> Vec<Step> {
        use Step::{Emit, Land, Leap, Otherwise, Visit};
        let lazy = |deciding, left, right| {
            let skip = Leap(Instruction::ShortCircuit(deciding, 0));
            vec![
                Visit(left),
                skip,
                Visit(right),
                Emit(Instruction::CheckBoolean),
                Land,
            ]
        };
        match *self.node(node) {
            Node::Constant(value) => vec![Emit(Instruction::Constant(value))],
            Node::Text(ref text) => vec![Emit(Instruction::Text(text[..].into()))],
            Node::Concatenate(left, right) => {
                vec![Visit(left), Visit(right), Emit(Instruction::Concatenate)]
            }
            Node::Variable(slot) if self.is_extended => {
                vec![Emit(Instruction::VariableOrText(slot))]
            }
            Node::Variable(slot) => vec![Emit(Instruction::Variable(slot))],
            Node::Binary(operator, left, right) => match *self.node(right) {
                // Whatever a column holds, it can be tested for NULL.
                Node::Constant(Value::NULL) if operator == Operator::Is => {
                    let load = match *self.node(left) {
                        Node::Variable(slot) => Emit(Instruction::VariableOrText(slot)),
                        _ => Visit(left),
                    };
                    vec![
                        load,
                        Emit(Instruction::ApplyConstant(operator, Value::NULL)),
                    ]
                }
                Node::Constant(value) => vec![
                    Visit(left),
                    Emit(Instruction::ApplyConstant(operator, value)),
                ],
                Node::Variable(slot) if !self.is_extended => match *self.node(left) {
                    Node::Variable(first) if operator.compares() => {
                        vec![Emit(Instruction::CompareVariables(operator, first, slot))]
                    }
                    _ => vec![
                        Visit(left),
                        Emit(Instruction::ApplyVariable(operator, slot)),
                    ],
                },
                _ => vec![
                    Visit(left),
                    Visit(right),
                    Emit(Instruction::Apply(operator)),
                ],
            },
            Node::Not(operand) => vec![Visit(operand), Emit(Instruction::Not)],
            Node::And(left, right) => lazy(false, left, right),
            Node::Or(left, right) => lazy(true, left, right),
            Node::Case(condition, result, otherwise) => {
                let test = Leap(Instruction::JumpUnless(0));
                vec![
                    Visit(condition),
                    test,
                    Visit(result),
                    Otherwise,
                    Visit(otherwise),
                    Land,
                ]
            }
            Node::Call(Callee::Extension(function), ref arguments) => {
                if function == Extension::Element
                    && let Node::Variable(slot) = *self.node(arguments[0])
                {
                    return vec![Visit(arguments[1]), Emit(Instruction::ElementOf(slot))];
                }
                let call = Instruction::CallExtension(function, arguments.len() as u32);
                arguments
                    .iter()
                    .copied()
                    .map(Visit)
                    .chain([Emit(call)])
                    .collect()
            }
            Node::Call(Callee::Pgbench(function), ref arguments) => {
                let call = match arguments.len() {
                    count @ ..=MAX_ARGUMENTS => Instruction::Call(function, count as u8),
                    _ => Instruction::Fail(EvalError::new(format!(
                        "too many function arguments, maximum is {MAX_ARGUMENTS}"
                    ))),
                };
                let visits = arguments.iter().take(MAX_ARGUMENTS).copied().map(Visit);
                visits.chain([Emit(call)]).collect()
            }
        }
    }
}

fn land(code: &mut [Instruction], open_jumps: &mut Vec<usize>) {
    let here = code.len();
    match open_jumps.pop().map(|jump| &mut code[jump]) {
        Some(
            Instruction::ShortCircuit(_, target)
            | Instruction::JumpUnless(target)
            | Instruction::Jump(target),
        ) => *target = here,
        _ => unreachable!("every landing follows its jump"),
    }
}

impl Expr {
    /// Whether it works on text, so that its value may be one.
    pub(in crate::script) fn handles_text(&self) -> bool {
        use Instruction::{CallExtension, ElementOf, Text, VariableOrText};
        (self.code.iter()).any(|it| {
            matches!(
                it,
                Text(_) | VariableOrText(_) | CallExtension(..) | ElementOf(_)
            )
        })
    }

    /// The variables that its value may be a copy of.
    pub(in crate::script) fn copied_variables(&self) -> impl Iterator<Item = Slot> {
        let jumps_or_ends = |next: Option<&_>| matches!(next, None | Some(Instruction::Jump(_)));
        (self.code.iter().enumerate()).filter_map(move |(index, instruction)| match instruction {
            Instruction::Variable(slot) if jumps_or_ends(self.code.get(index + 1)) => Some(*slot),
            _ => None,
        })
    }

    /// The variables that settle its value. `None` if it calls a function, which may draw.
    pub(in crate::script) fn inputs(&self) -> Option<Vec<Slot>> {
        use Instruction::*;
        let mut slots = Vec::new();
        for instruction in &self.code {
            match *instruction {
                Call(..) | CallExtension(..) => return None,
                Variable(slot) | VariableOrText(slot) => slots.push(slot),
                ApplyVariable(_, slot) | ElementOf(slot) => slots.push(slot),
                CompareVariables(_, left, right) => slots.extend([left, right]),
                _ => {}
            }
        }
        // One that could not be compiled has no code.
        (!self.code.is_empty()).then_some(slots)
    }

    pub(in crate::script) fn ends_in_bad_name(&self) -> bool {
        matches!(self.code.last(), Some(Instruction::Fail(error)) if error.in_assignment())
    }

    /// The same expression, which fails once it has been evaluated.
    pub(in crate::script) fn then_fail(self, error: EvalError) -> Expr {
        let mut code = self.code.into_vec();
        code.push(Instruction::Fail(error));
        Expr {
            code: code.into(),
            on_integers: None,
        }
    }
}
