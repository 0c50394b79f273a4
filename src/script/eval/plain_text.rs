//! A shorter way to the commonest fields of COPY: literals, integers and random strings, joined
//! by `||`.
//!
//! Such a field is never NULL and needs no escapes, so its operands go straight into the row.
//! Anything unforeseen gives `None`, and the evaluator starts over on the stack machine.

use super::extension::{Extension, string_length};
use super::integer::{Inputs, IntegerExpr};
use super::signature::Callee;
use super::texts::MAX_TEXT_BYTES;
use super::tree::{Node, NodeId, Tree};
use crate::script::quoting::is_plain_copy_field;

#[derive(Clone, Debug)]
pub struct PlainText(Box<[Operand]>);

#[derive(Clone, Debug)]
enum Operand {
    Literal(Box<[u8]>),
    Integer(IntegerExpr),
    /// `random_string` between two constant lengths.
    Alphanumerics([i64; 2]),
}

impl PlainText {
    /// `None` if the expression has other operands.
    pub fn of(tree: &Tree, root: NodeId) -> Option<Self> {
        let (mut operands, mut unvisited) = (Vec::new(), vec![root]);
        while let Some(node) = unvisited.pop() {
            match *tree.node(node) {
                Node::Concatenate(left, right) => unvisited.extend([right, left]),
                _ => operands.push(Operand::of(tree, node)?),
            }
        }
        Some(PlainText(operands.into()))
    }

    /// After `None`, the random stream and `out` are as they were.
    #[inline(always)]
    pub fn write(&self, mut inputs: Inputs<'_>, out: &mut Vec<u8>) -> Option<()> {
        let (start, before) = (out.len(), inputs.random.clone());
        for operand in &self.0 {
            if operand.write(&mut inputs, out).is_none() || out.len() - start > MAX_TEXT_BYTES {
                out.truncate(start);
                *inputs.random = before;
                return None;
            }
        }
        Some(())
    }
}

impl Operand {
    fn of(tree: &Tree, node: NodeId) -> Option<Operand> {
        let constant = |node| match *tree.node(node) {
            Node::Constant(value) => value.to_int().ok(),
            _ => None,
        };
        match tree.node(node) {
            Node::Text(text) => {
                is_plain_copy_field(text).then(|| Operand::Literal(text[..].into()))
            }
            Node::Call(Callee::Extension(Extension::RandomString), arguments) => {
                let [shortest, longest] = arguments[..].try_into().ok()?;
                Some(Operand::Alphanumerics([
                    constant(shortest)?,
                    constant(longest)?,
                ]))
            }
            _ => IntegerExpr::of(tree, node).map(Operand::Integer),
        }
    }

    #[inline(always)]
    fn write(&self, inputs: &mut Inputs<'_>, out: &mut Vec<u8>) -> Option<()> {
        match self {
            Operand::Literal(text) => out.extend_from_slice(text),
            Operand::Integer(expr) => expr.evaluate(inputs)?.write(out),
            Operand::Alphanumerics(lengths) => {
                let length = string_length(*lengths, inputs.random).ok()?;
                inputs.random.append_alphanumerics(length, out);
            }
        }
        Some(())
    }
}
