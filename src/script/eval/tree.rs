//! An expression as it was parsed.

use super::operator::Operator;
use super::signature::Callee;
use crate::script::Slot;
use crate::script::value::Value;

#[derive(Clone, Copy)]
pub struct NodeId(usize);

pub enum Node {
    Constant(Value),
    Variable(Slot),
    Binary(Operator, NodeId, NodeId),
    Not(NodeId),
    And(NodeId, NodeId),
    Or(NodeId, NodeId),
    /// A condition, its result, and the result otherwise.
    Case(NodeId, NodeId, NodeId),
    Call(Callee, Vec<NodeId>),
    Text(Vec<u8>),
    Concatenate(NodeId, NodeId),
}

/// The nodes of one expression. They sit in a list, so that no depth makes anything recurse.
#[derive(Default)]
pub struct Tree {
    nodes: Vec<Node>,
    /// Whether pgbench would refuse the expression, which frees it to take variables as text.
    pub is_extended: bool,
}

impl Tree {
    /// Adds a node. An operation on constants becomes its result, unless it fails.
    pub fn add(&mut self, mut node: Node) -> NodeId {
        if let Node::Binary(operator, left, right) = node
            && let (Node::Constant(left), Node::Constant(right)) =
                (&self.nodes[left.0], &self.nodes[right.0])
            && let Ok(result) = operator.apply(*left, *right)
        {
            node = Node::Constant(result);
        }
        self.is_extended |= matches!(
            node,
            Node::Text(_) | Node::Concatenate(..) | Node::Call(Callee::Extension(_), _)
        );
        self.nodes.push(node);
        NodeId(self.nodes.len() - 1)
    }

    pub(super) fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id.0]
    }
}
