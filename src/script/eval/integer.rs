//! A shorter way through an expression whose variables all hold integers, as most do.
//!
//! The kind of every value is then known beforehand, so each operation becomes a closure that has
//! the evaluator's own code for it without the tests of kinds. Anything unforeseen, an error
//! included, gives `None`, and the evaluator starts over on the stack machine.

use std::fmt;
use std::sync::Arc;

use super::function::{Caches, Function};
use super::operator::Operator;
use super::signature::Callee;
use super::tree::{Node, NodeId, Tree};
use crate::script::value::{Kind, Value};
use crate::script::{Random, Slot, Variables};

/// Closures call each other, so their depth costs stack.
const MAX_DEPTH: usize = 32;

pub struct Inputs<'a> {
    pub variables: &'a Variables,
    pub random: &'a mut Random,
    pub caches: &'a mut Caches,
}

/// It gives an integer, or a boolean as 0 or 1.
type Closure = Box<dyn Fn(&mut Inputs<'_>) -> Option<i64> + Send + Sync>;

enum Term {
    Constant(i64),
    Variable(Slot),
    Computed(Closure),
}

impl Term {
    fn computed(f: impl Fn(&mut Inputs<'_>) -> Option<i64> + Send + Sync + 'static) -> Term {
        Term::Computed(Box::new(f))
    }

    #[inline(always)]
    fn get(&self, inputs: &mut Inputs<'_>) -> Option<i64> {
        match self {
            Term::Constant(value) => Some(*value),
            Term::Variable(slot) => inputs.variables.int(*slot),
            Term::Computed(closure) => closure(inputs),
        }
    }
}

struct TypedTerm {
    term: Term,
    /// `Int` or `Boolean`.
    kind: Kind,
}

#[derive(Clone)]
pub struct IntegerExpr(Arc<TypedTerm>);

impl fmt::Debug for IntegerExpr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("IntegerExpr").finish_non_exhaustive()
    }
}

impl IntegerExpr {
    /// `None` if the expression has other values than integers and booleans.
    pub fn of(tree: &Tree, root: NodeId) -> Option<Self> {
        let term = translate(tree, root, MAX_DEPTH)?;
        Some(IntegerExpr(Arc::new(term)))
    }

    /// After `None`, the random stream is as it was.
    #[inline(always)]
    pub fn evaluate(&self, inputs: &mut Inputs<'_>) -> Option<Value> {
        let before = inputs.random.clone();
        let Some(bits) = self.0.term.get(inputs) else {
            *inputs.random = before;
            return None;
        };
        Some(Value {
            kind: self.0.kind,
            bits: bits as u64,
        })
    }
}

fn translate(tree: &Tree, node: NodeId, depth: usize) -> Option<TypedTerm> {
    let any = |node| translate(tree, node, depth.checked_sub(1)?);
    let of_kind = |kind, node| any(node).filter(|it| it.kind == kind).map(|it| it.term);
    let int = |node| of_kind(Kind::Int, node);
    let boolean = |node| of_kind(Kind::Boolean, node);
    let (kind, term) = match *tree.node(node) {
        Node::Constant(Value {
            kind: kind @ (Kind::Int | Kind::Boolean),
            bits,
        }) => (kind, Term::Constant(bits as i64)),
        // To such an expression, `-D code=007` is text even after another has read it as 7.
        Node::Variable(slot) if tree.is_extended => (
            Kind::Int,
            Term::computed(move |Inputs { variables, .. }| {
                variables
                    .int(slot)
                    .filter(|_| variables.text(slot).is_none())
            }),
        ),
        Node::Variable(slot) => (Kind::Int, Term::Variable(slot)),
        Node::Binary(operator, left, right) => (
            if operator.compares() {
                Kind::Boolean
            } else {
                Kind::Int
            },
            binary(operator, int(left)?, int(right)?)?,
        ),
        Node::Not(operand) => {
            let operand = boolean(operand)?;
            (
                Kind::Boolean,
                choice(operand, Term::Constant(0), Term::Constant(1)),
            )
        }
        Node::And(left, right) => (
            Kind::Boolean,
            choice(boolean(left)?, boolean(right)?, Term::Constant(0)),
        ),
        Node::Or(left, right) => (
            Kind::Boolean,
            choice(boolean(left)?, Term::Constant(1), boolean(right)?),
        ),
        Node::Case(condition, result, otherwise) => {
            let TypedTerm { term, kind } = any(result)?;
            (
                kind,
                choice(any(condition)?.term, term, of_kind(kind, otherwise)?),
            )
        }
        Node::Call(Callee::Pgbench(function), ref arguments) => {
            // A distribution's parameter is mostly a double, and mostly a constant.
            let (arguments, parameter) = match (function.has_parameter(), &arguments[..]) {
                (true, [bounds @ .., last]) => match *tree.node(*last) {
                    Node::Constant(value) if value.is_number() => (bounds, value.to_double().ok()?),
                    _ => return None,
                },
                (_, all) => (all, 0.0),
            };
            let arguments: Option<_> = arguments.iter().map(|argument| int(*argument)).collect();
            (Kind::Int, call(function, arguments?, parameter)?)
        }
        _ => return None,
    };
    Some(TypedTerm { term, kind })
}

fn choice(condition: Term, result: Term, otherwise: Term) -> Term {
    Term::computed(move |inputs| match condition.get(inputs)? {
        0 => otherwise.get(inputs),
        _ => result.get(inputs),
    })
}

fn binary(operator: Operator, left: Term, right: Term) -> Option<Term> {
    macro_rules! closure_for {
        ($($name:ident)*) => {
            match operator {
                $(Operator::$name => Some(Term::computed(move |inputs| {
                    let value = Operator::$name.on_ints(left.get(inputs)?, right.get(inputs)?);
                    Some(value.ok()?.bits as i64)
                })),)*
                Operator::Is => None,
            }
        };
    }
    closure_for!(Add Subtract Multiply Divide Modulo Equal NotEqual Less LessOrEqual BitAnd BitOr BitXor ShiftLeft ShiftRight)
}

fn call(function: Function, arguments: Vec<Term>, parameter: f64) -> Option<Term> {
    macro_rules! closure_for {
        ($($name:ident($($argument:ident),* $(; $constant:expr)?))*) => {
            match function {
                $(Function::$name => {
                    let [$($argument),*] = arguments.try_into().ok()?;
                    Some(Term::computed(move |inputs| {
                        let values = [$($argument.get(inputs)?.into(),)* $($constant.into())?];
                        let value = Function::$name.on_scalars(&values, inputs.random, inputs.caches);
                        Some(value.ok()?.bits as i64)
                    }))
                })*
                _ => None,
            }
        };
    }
    closure_for! {
        Abs(number)
        Greatest(first, second)
        HashFnv1a(value, seed)
        HashMurmur2(value, seed)
        Least(first, second)
        Mod(dividend, divisor)
        Permute(value, size, seed)
        Random(low, high)
        RandomExponential(low, high; parameter)
        RandomGaussian(low, high; parameter)
        RandomZipfian(low, high; parameter)
    }
}
