//! From the text of an expression to its tree.

use bstr::ByteSlice;
use pest::Parser;

use super::tokens::{
    ExpressionGrammar, Rule, check_nesting, constant, last_bad_token, mistake_in, tokens,
};
use super::{Text, span_of};
use crate::script::diagnostic::{Diagnostic, Parsed, Span, closest};
use crate::script::eval::{Callee, Extension, Node, NodeId, Operator, SIGNATURES, Signature, Tree};
use crate::script::value::Value;
use crate::script::{Expr, Field, Symbols};

type Pair<'a> = pest::iterators::Pair<'a, Rule>;

/// Compiles the expression that fills `span`, which ends where its meta-command does.
pub fn parse_expression(text: &Text<'_>, span: Span, symbols: &mut Symbols) -> Parsed<Expr> {
    let (tree, root, _) = parse(Rule::whole_expression, false, text, span, symbols)?;
    Ok(tree.compile(root))
}

/// The same for a command that pgbench lacks.
pub fn parse_new_expression(text: &Text<'_>, span: Span, symbols: &mut Symbols) -> Parsed<Expr> {
    let (tree, root, _) = parse(Rule::whole_expression, true, text, span, symbols)?;
    Ok(tree.compile(root))
}

/// A condition, and its message.
pub fn parse_assertion(
    text: &Text<'_>,
    span: Span,
    symbols: &mut Symbols,
) -> Parsed<(Expr, Option<Expr>)> {
    let (tree, condition, mut message) = parse(Rule::assertion, true, text, span, symbols)?;
    Ok((
        tree.compile(condition),
        message.pop().map(|it| tree.compile(it)),
    ))
}

/// The values of a `\row`.
pub fn parse_row(text: &Text<'_>, span: Span, symbols: &mut Symbols) -> Parsed<Box<[Field]>> {
    let (tree, first, others) = parse(Rule::row_values, true, text, span, symbols)?;
    let roots = [first].into_iter().chain(others);
    Ok(roots.map(|root| tree.compile_field(root)).collect())
}

/// The tree of what a rule matches, with the roots of its first expression and of the others.
fn parse(
    rule: Rule,
    is_extended: bool,
    text: &Text<'_>,
    span: Span,
    symbols: &mut Symbols,
) -> Parsed<(Tree, NodeId, Vec<NodeId>)> {
    check_nesting(text, &span)?;
    let mut builder = Builder {
        text,
        span,
        symbols,
        tree: Tree::default(),
    };
    builder.tree.is_extended = is_extended;
    match builder.whole(rule) {
        Ok((first, others)) => Ok((builder.tree, first, others)),
        Err(mistake) => Err(last_bad_token(text, &builder.span).unwrap_or(mistake)),
    }
}

/// What a `'text'` stands for. Like any part of a meta-command, it may go on in the next line.
pub fn unquoted(literal: &[u8]) -> Vec<u8> {
    literal[1..literal.len() - 1]
        .replace("\\\n", "")
        .replace("''", "'")
}

/// Loosest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Precedence {
    Or,
    And,
    Not,
    Is,
    Comparison,
    Bitwise,
    Sum,
    Product,
    Sign,
}

/// What an operator makes of its operands.
#[derive(Clone, Copy)]
enum Action {
    Apply(Operator),
    /// The right operand is evaluated first, which shows in the order of random draws.
    ApplySwapped(Operator),
    /// A prefix operator that is an infix one with this left operand.
    ApplyTo(i64, Operator),
    Concatenate,
    And,
    Or,
    Not,
}

/// How a prefix or infix operator binds, and what it does.
fn operator(rule: Rule) -> Option<(Precedence, Action)> {
    use Action::{Apply, ApplySwapped, ApplyTo};
    Some(match rule {
        Rule::or => (Precedence::Or, Action::Or),
        Rule::and => (Precedence::And, Action::And),
        Rule::not => (Precedence::Not, Action::Not),
        Rule::equal => (Precedence::Comparison, Apply(Operator::Equal)),
        Rule::not_equal => (Precedence::Comparison, Apply(Operator::NotEqual)),
        Rule::less => (Precedence::Comparison, Apply(Operator::Less)),
        Rule::less_or_equal => (Precedence::Comparison, Apply(Operator::LessOrEqual)),
        Rule::greater => (Precedence::Comparison, ApplySwapped(Operator::Less)),
        Rule::greater_or_equal => (Precedence::Comparison, ApplySwapped(Operator::LessOrEqual)),
        Rule::concatenate => (Precedence::Bitwise, Action::Concatenate),
        Rule::bit_and => (Precedence::Bitwise, Apply(Operator::BitAnd)),
        Rule::bit_or => (Precedence::Bitwise, Apply(Operator::BitOr)),
        Rule::bit_xor => (Precedence::Bitwise, Apply(Operator::BitXor)),
        Rule::shift_left => (Precedence::Bitwise, Apply(Operator::ShiftLeft)),
        Rule::shift_right => (Precedence::Bitwise, Apply(Operator::ShiftRight)),
        Rule::complement => (Precedence::Bitwise, ApplyTo(-1, Operator::BitXor)),
        Rule::add => (Precedence::Sum, Apply(Operator::Add)),
        Rule::subtract => (Precedence::Sum, Apply(Operator::Subtract)),
        Rule::multiply => (Precedence::Product, Apply(Operator::Multiply)),
        Rule::divide => (Precedence::Product, Apply(Operator::Divide)),
        Rule::modulo => (Precedence::Product, Apply(Operator::Modulo)),
        Rule::negate => (Precedence::Sign, ApplyTo(0, Operator::Subtract)),
        _ => return None,
    })
}

/// Operands and operators that wait for what follows them. pest's Pratt parser would recurse once
/// for each prefix operator; these stacks do not.
#[derive(Default)]
struct Pending {
    operands: Vec<NodeId>,
    operators: Vec<(Precedence, Action)>,
}

impl Pending {
    fn pop(&mut self) -> NodeId {
        self.operands
            .pop()
            .expect("the grammar gives every operator its operands")
    }

    /// Applies the waiting operators that bind at least as tightly as `floor`.
    /// Returns whether one of them was a comparison.
    fn reduce(&mut self, floor: Precedence, tree: &mut Tree) -> bool {
        let mut compared = false;
        while let Some((precedence, action)) =
            self.operators.pop_if(|(waiting, _)| *waiting >= floor)
        {
            compared |= precedence == Precedence::Comparison;
            let right = self.pop();
            let node = match action {
                Action::Apply(operator) => Node::Binary(operator, self.pop(), right),
                Action::ApplySwapped(operator) => Node::Binary(operator, right, self.pop()),
                Action::ApplyTo(left, operator) => {
                    Node::Binary(operator, tree.add(Node::Constant(left.into())), right)
                }
                Action::Concatenate => Node::Concatenate(self.pop(), right),
                Action::And => Node::And(self.pop(), right),
                Action::Or => Node::Or(self.pop(), right),
                Action::Not => Node::Not(right),
            };
            self.operands.push(tree.add(node));
        }
        compared
    }
}

struct Builder<'a> {
    text: &'a Text<'a>,
    span: Span,
    symbols: &'a mut Symbols,
    tree: Tree,
}

impl Builder<'_> {
    fn whole(&mut self, rule: Rule) -> Parsed<(NodeId, Vec<NodeId>)> {
        // The grammar takes any text, so pest gives up only if the thread's stack runs low.
        let mut parts = ExpressionGrammar::parse(rule, &self.text.ascii[self.span.clone()])
            .map_err(|_| Diagnostic::at("memory exhausted", self.span.clone()))?;
        let root = self.expression(parts.next().expect("an expression comes first"))?;
        let mut others = Vec::new();
        for part in parts {
            match part.as_rule() {
                Rule::expression => others.push(self.expression(part)?),
                Rule::words => {
                    let words = match self.text.get(&self.span_of(&part)).trim_ascii() {
                        [b'"', words @ .., b'"'] | words => words,
                    };
                    others.push(self.tree.add(Node::Text(words.to_vec())));
                }
                _ => self.check_present(&part)?,
            }
        }
        Ok((root, others))
    }

    fn expression(&mut self, expression: Pair<'_>) -> Parsed<NodeId> {
        let mut pending = Pending::default();
        for part in expression.into_inner() {
            match (part.as_rule(), operator(part.as_rule())) {
                (_, Some(prefix @ (_, Action::Not | Action::ApplyTo(..)))) => {
                    pending.operators.push(prefix)
                }
                (_, Some(infix @ (precedence, _))) => {
                    if pending.reduce(precedence, &mut self.tree)
                        && precedence == Precedence::Comparison
                    {
                        let mistake = mistake_in("syntax error", self.span_of(&part));
                        return Err(
                            mistake.with_label("comparisons cannot be chained; join them with AND")
                        );
                    }
                    pending.operators.push(infix);
                }
                (Rule::keep_sign, _) => {}
                (Rule::is | Rule::isnull | Rule::notnull, _) => {
                    pending.reduce(Precedence::Is, &mut self.tree);
                    let tested = self.test(pending.pop(), part)?;
                    pending.operands.push(tested);
                }
                _ => pending.operands.push(self.operand(part)?),
            }
        }
        pending.reduce(Precedence::Or, &mut self.tree);
        Ok(pending.pop())
    }

    /// `IS [NOT] ...`, `ISNULL` or `NOTNULL`.
    fn test(&mut self, subject: NodeId, test: Pair<'_>) -> Parsed<NodeId> {
        let mut negated = test.as_rule() == Rule::notnull;
        let mut expected = self.tree.add(Node::Constant(Value::NULL));
        for part in test.into_inner() {
            match part.as_rule() {
                Rule::is_word => {}
                Rule::not => negated = true,
                _ => expected = self.operand(part)?,
            }
        }
        let is = self.tree.add(Node::Binary(Operator::Is, subject, expected));
        Ok(if negated {
            self.tree.add(Node::Not(is))
        } else {
            is
        })
    }

    fn operand(&mut self, operand: Pair<'_>) -> Parsed<NodeId> {
        let span = self.span_of(&operand);
        let node = match operand.as_rule() {
            rule @ (Rule::integer | Rule::double) => {
                Node::Constant(constant(self.text, rule, span)?)
            }
            Rule::smallest_integer => Node::Constant(i64::MIN.into()),
            Rule::text => Node::Text(unquoted(self.text.get(&span))),
            Rule::true_word => Node::Constant(true.into()),
            Rule::false_word => Node::Constant(false.into()),
            Rule::null_word => Node::Constant(Value::NULL),
            Rule::variable => Node::Variable(self.symbols.intern(&self.text.get(&span)[1..])),
            Rule::call => self.call(operand)?,
            Rule::case => return self.case(operand),
            Rule::expression => return self.expression(operand),
            _ => return Err(self.syntax_error(&operand)),
        };
        Ok(self.tree.add(node))
    }

    /// The expressions among `parts`.
    fn subexpressions<'p>(&mut self, parts: impl Iterator<Item = Pair<'p>>) -> Parsed<Vec<NodeId>> {
        let mut nodes = Vec::new();
        for part in parts {
            match part.as_rule() {
                Rule::expression => nodes.push(self.expression(part)?),
                _ => self.check_present(&part)?,
            }
        }
        Ok(nodes)
    }

    fn case(&mut self, case: Pair<'_>) -> Parsed<NodeId> {
        let parts = self.subexpressions(case.into_inner())?;
        let (branches, last) = parts.as_chunks();
        let otherwise = match last {
            [otherwise] => *otherwise,
            _ => self.tree.add(Node::Constant(Value::NULL)),
        };
        Ok(branches
            .iter()
            .rfold(otherwise, |otherwise, &[condition, result]| {
                self.tree.add(Node::Case(condition, result, otherwise))
            }))
    }

    fn call(&mut self, call: Pair<'_>) -> Parsed<Node> {
        let span = self.span_of(&call);
        let mut parts = call.into_inner();
        let signature = self.signature(&parts.next().expect("a name comes first"))?;
        let mut arguments = self.subexpressions(parts)?;
        if !signature.accepts(arguments.len()) {
            let message = match signature.is_variadic() && arguments.is_empty() {
                true => "at least one argument expected",
                false => "unexpected number of arguments",
            };
            let usage = format!(
                "it is called as {}({})",
                signature.name,
                signature.parameters.join(", ")
            );
            return Err(mistake_in(message, span)
                .naming(signature.name.as_bytes())
                .with_help(usage));
        }
        self.symbols.calls_sequence |= signature.function == Callee::Extension(Extension::Sequence);
        if signature.takes_seed() && arguments.len() < signature.parameters.len() {
            arguments.push(
                self.tree
                    .add(Node::Variable(self.symbols.intern(b"default_seed"))),
            );
        }
        Ok(Node::Call(signature.function, arguments))
    }

    fn signature(&self, function: &Pair<'_>) -> Parsed<&'static Signature> {
        let span = self.span_of(function);
        let name = self.text.get(&span);
        let known = SIGNATURES
            .iter()
            .find(|known| name.eq_ignore_ascii_case(known.name.as_bytes()));
        known.ok_or_else(|| {
            let is_called = self
                .text
                .get(&(span.end..self.span.end))
                .trim_ascii_start()
                .starts_with(b"(");
            let help = match is_called {
                true => help_for_unknown_function(name),
                false => format!("a variable is written :{}", name.as_bstr()),
            };
            mistake_in("unexpected function name", span)
                .naming(name)
                .with_help(help)
        })
    }

    fn check_present(&self, part: &Pair<'_>) -> Parsed<()> {
        match expectation(part.as_rule()) {
            Some(_) => Err(self.syntax_error(part)),
            None => Ok(()),
        }
    }

    /// Blames the token at which a `missing_*` rule took over.
    fn syntax_error(&self, missing: &Pair<'_>) -> Box<Diagnostic> {
        let rest = self.span_of(missing);
        let mistake = match tokens(self.text, &rest).next() {
            Some((_, token)) => mistake_in("syntax error", token),
            // The newline is the culprit, or the last byte of a file without one.
            None => Diagnostic::at("syntax error", rest.clone())
                .with_caret(rest.end.min(self.text.bytes.len() - 1)),
        };
        let has_comment = self.text.get(&self.span).contains_str("--");
        let help = has_comment.then(|| "a meta-command cannot hold a comment".to_owned());
        let expected = expectation(missing.as_rule()).unwrap_or("something else");
        mistake
            .with_label(format!("expected {expected}"))
            .with_help(help)
    }

    fn span_of(&self, pair: &Pair<'_>) -> Span {
        span_of(pair, self.span.start)
    }
}

fn help_for_unknown_function(name: &[u8]) -> String {
    let mut names: Vec<_> = SIGNATURES.iter().map(|known| known.name).collect();
    names.sort_unstable();
    // Among words of three letters, a slip cannot be told from another word.
    match closest(name, names.iter().copied()).filter(|_| name.len() > 3) {
        Some(known) => format!("there is no such function; did you mean {known}?"),
        None => format!(
            "there is no such function in scripts; call the server's with SELECT ... AS name \\gset\n\
             the functions are {}",
            names.join(", ")
        ),
    }
}

/// What was due where a `missing_*` rule matched.
fn expectation(rule: Rule) -> Option<&'static str> {
    Some(match rule {
        Rule::missing_operand => "a number, a 'text', a :variable, a function call or \"(\"",
        Rule::missing_operator => "an operator or the end of the line",
        Rule::missing_open => "\"(\"",
        Rule::missing_close => "an operator or \")\"",
        Rule::missing_when => "WHEN",
        Rule::missing_then => "THEN",
        Rule::missing_end => "WHEN, ELSE or END",
        Rule::missing_truth_value => "NULL, TRUE or FALSE",
        _ => return None,
    })
}
