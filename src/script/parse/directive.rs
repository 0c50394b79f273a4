//! What a meta-command asks for.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use bstr::{BString, ByteSlice};

use super::expression::{
    parse_assertion, parse_expression, parse_new_expression, parse_row, unquoted,
};
use super::meta::{MetaCommand, Rule};
use crate::script::diagnostic::{Parsed, Span};
use crate::script::eval::{Callee, Function, Node, Tree};
use crate::script::feed::{ColumnType, Format, Order};
use crate::script::program::{Loop, ShellWord, SleepCount};
use crate::script::value::Value;
use crate::script::{
    Capture, CaptureKind, EvalError, Expr, Op, Preamble, ShellCommand, Sleep, Slot, Symbols,
    is_variable_name, number,
};

pub enum Directive {
    /// A command of its own. Its jumps are still to be filled in.
    Run(Op),
    /// These three are additions to the SQL command before them.
    Capture(Capture),
    CopyRows,
    CopyFile(FileName),
    Include,
    Feed(FeedDeclaration),
    Next {
        feed: Span,
        prefix: BString,
    },
}

pub struct FileName {
    pub path: PathBuf,
    /// Where the path is written.
    pub span: Span,
}

pub struct FeedDeclaration {
    pub name: Span,
    pub file: FileName,
    pub order: Order,
    pub format: Format,
}

impl MetaCommand<'_> {
    /// In a `legacy` script, names may start with a digit. Doubtful things go to `warnings`.
    pub fn directive(
        &self,
        legacy: bool,
        symbols: &mut Symbols,
        warnings: &mut Vec<String>,
    ) -> Parsed<Directive> {
        self.check_syntax()?;
        let prefix = self.text_of(Rule::prefix).unwrap_or_default().into();
        let op = match self.kind {
            Rule::gset | Rule::aset | Rule::foreach => {
                let kind = match self.kind {
                    Rule::gset => CaptureKind::Gset,
                    Rule::aset => CaptureKind::Aset,
                    _ => CaptureKind::Foreach,
                };
                return Ok(Directive::Capture(Capture { kind, prefix }));
            }
            Rule::copyrows => return Ok(Directive::CopyRows),
            Rule::copyfile => return Ok(Directive::CopyFile(self.file())),
            Rule::include => return Ok(Directive::Include),
            Rule::feed => return Ok(Directive::Feed(self.feed())),
            Rule::next => {
                let feed = self.part(Rule::variable);
                return Ok(Directive::Next { feed, prefix });
            }
            Rule::set => (self.expression(symbols)).map(|it| self.set(it, legacy, symbols)),
            Rule::setrandom => {
                (self.draw(symbols, warnings)).map(|it| self.set(it, legacy, symbols))
            }
            Rule::r#if | Rule::elif => (self.expression(symbols)).map(|it| self.branch(it)),
            Rule::r#for => self.for_loop(symbols),
            Rule::r#while => parse_new_expression(self.text, self.part(Rule::expression), symbols)
                .map(|condition| Op::While { condition, end: 0 }),
            Rule::row => parse_row(self.text, self.part(Rule::expression), symbols).map(Op::Row),
            Rule::assert => parse_assertion(self.text, self.part(Rule::expression), symbols)
                .map(|(condition, message)| Op::Assert { condition, message }),
            Rule::sleep => Ok(self.sleep(symbols)),
            Rule::shell | Rule::setshell => Ok(self.shell(symbols)),
            _ => Ok((self.without_arguments()).expect("an unknown command is a mistake")),
        };
        op.map(Directive::Run)
            .map_err(|mistake| self.blame(mistake, true))
    }

    /// What to put in place of a faulty command, so that its mistake causes no others.
    pub fn stand_in(&self, symbols: &mut Symbols) -> Option<Op> {
        let slot = match self.subject() {
            Some(name) => symbols.intern(self.text.get(&name).trim_start_with(|c| c == ':')),
            None => symbols.nameless(),
        };
        let expr = Expr::default();
        match self.kind {
            Rule::set | Rule::setrandom | Rule::setshell => Some(Op::Set { slot, expr }),
            Rule::r#if | Rule::elif => Some(self.branch(expr)),
            Rule::r#for => Some(for_loop(slot, expr.clone(), expr, symbols)),
            Rule::r#while => Some(Op::While {
                condition: expr,
                end: 0,
            }),
            _ => self.without_arguments(),
        }
    }

    /// The file of an `\include` that is written correctly.
    pub fn included_file(&self) -> Option<FileName> {
        (self.kind == Rule::include && self.check_syntax().is_ok()).then(|| self.file())
    }

    fn part(&self, rule: Rule) -> Span {
        (self.find(rule)).expect("a command without mistakes has all its parts")
    }

    fn expression(&self, symbols: &mut Symbols) -> Parsed<Expr> {
        parse_expression(self.text, self.part(Rule::expression), symbols)
    }

    /// The command, if its name says all that it does.
    pub fn without_arguments(&self) -> Option<Op> {
        let preamble = |kind| Op::Preamble { kind, end: 0 };
        Some(match self.kind {
            Rule::r#else => Op::Else { end: 0 },
            Rule::endif => Op::EndIf,
            Rule::startpipeline => Op::StartPipeline,
            Rule::syncpipeline => Op::SyncPipeline,
            Rule::endpipeline => Op::EndPipeline,
            Rule::endfor => Op::EndFor { start: 0 },
            Rule::endwhile => Op::EndWhile { start: 0 },
            Rule::foreach => Op::Foreach { depth: 0, end: 0 },
            Rule::endforeach => Op::EndForeach { start: 0 },
            Rule::r#break => Op::Break { start: 0 },
            Rule::setup => preamble(Preamble::Setup),
            Rule::endsetup => Op::EndPreamble(Preamble::Setup),
            Rule::once => preamble(Preamble::Once),
            Rule::endonce => Op::EndPreamble(Preamble::Once),
            Rule::copyrows => Op::CopyRows { end: 0 },
            Rule::endcopy => Op::EndCopy,
            Rule::rollback => Op::Rollback,
            _ => return None,
        })
    }

    fn branch(&self, condition: Expr) -> Op {
        let (otherwise, end) = (0, 0);
        match self.kind {
            Rule::r#if => Op::If {
                condition,
                otherwise,
            },
            _ => Op::Elif {
                condition,
                otherwise,
                end,
            },
        }
    }

    /// pgbench refuses a bad name only when it runs.
    fn set(&self, mut expr: Expr, legacy: bool, symbols: &mut Symbols) -> Op {
        let name = self.text.get(&self.part(Rule::variable));
        if !(is_variable_name(name) || legacy && is_variable_name(&[b"_", name].concat())) {
            expr = expr.then_fail(EvalError::invalid_name(self.name(), name));
        }
        let slot = symbols.intern(name);
        Op::Set { slot, expr }
    }

    fn for_loop(&self, symbols: &mut Symbols) -> Parsed<Op> {
        let variable = symbols.intern(self.text.get(&self.part(Rule::variable)));
        let from = parse_new_expression(self.text, self.part(Rule::bound), symbols)?;
        let to = parse_new_expression(self.text, self.part(Rule::expression), symbols)?;
        Ok(for_loop(variable, from, to, symbols))
    }

    fn sleep(&self, symbols: &mut Symbols) -> Op {
        let (mut count, mut unit_micros) = (SleepCount::Fixed(0), 1_000_000);
        for (rule, span) in &self.arguments {
            match rule {
                Rule::reference => {
                    count = SleepCount::Variable(symbols.intern(self.referenced(*rule, span)))
                }
                Rule::count | Rule::count_with_unit => {
                    count = SleepCount::Fixed(number::leading_int(self.text.get(span)))
                }
                Rule::microseconds => unit_micros = 1,
                Rule::milliseconds => unit_micros = 1_000,
                _ => {}
            }
        }
        Op::Sleep(Sleep {
            name: self.name().into(),
            count,
            unit_micros,
        })
    }

    fn shell(&self, symbols: &mut Symbols) -> Op {
        let target = (self.text_of(Rule::variable)).map(|name| symbols.intern(name));
        let line = &self.arguments[usize::from(target.is_some())..];
        let words = line.iter().map(|(rule, span)| match rule {
            Rule::reference => ShellWord::Variable(symbols.intern(self.referenced(*rule, span))),
            Rule::quoted_reference => {
                ShellWord::Quoted(symbols.intern(self.referenced(*rule, span)))
            }
            Rule::escaped_colon => ShellWord::Literal(self.text.get(span)[1..].into()),
            _ => ShellWord::Literal(self.text.get(span).into()),
        });
        let command = ShellCommand {
            program: self.text.get(&line[0].1).into(),
            words: words.collect(),
        };
        Op::Shell { command, target }
    }

    /// `\setrandom`, as a call of the matching function.
    fn draw(&self, symbols: &mut Symbols, warnings: &mut Vec<String>) -> Parsed<Expr> {
        let (mut tree, mut function, mut operands) = (Tree::default(), Function::Random, vec![]);
        for (rule, span) in &self.arguments {
            match rule {
                Rule::gaussian => function = Function::RandomGaussian,
                Rule::exponential => function = Function::RandomExponential,
                Rule::reference => {
                    let slot = symbols.intern(self.referenced(*rule, span));
                    operands.push(tree.add(Node::Variable(slot)));
                }
                Rule::integer | Rule::double => {
                    let number = self.leading_number(*rule, span, warnings)?;
                    operands.push(tree.add(Node::Constant(number)));
                }
                _ => {}
            }
        }
        let call = tree.add(Node::Call(Callee::Pgbench(function), operands));
        Ok(tree.compile(call))
    }

    fn leading_number(&self, rule: Rule, span: &Span, warnings: &mut Vec<String>) -> Parsed<Value> {
        let word = self.text.get(span);
        let (number, junk) = word.split_at(match rule {
            Rule::double => (word.find_not_byteset("0123456789+-.eE")).unwrap_or(word.len()),
            _ => number::leading_int_length(word),
        });
        if !junk.is_empty() {
            let (word, number) = (word.as_bstr(), number.as_bstr());
            warnings.push(format!("\\setrandom reads \"{word}\" as {number}"));
        }
        let value = match rule {
            Rule::double => number::parse_double(number).map(Value::from),
            _ => number::parse_int(number).map(Value::from),
        };
        value
            .ok_or_else(|| (self.pointing_at("expected a number or a variable", span)).naming(word))
    }

    fn file(&self) -> FileName {
        let (path, span) = match self.find(Rule::quoted_path) {
            Some(span) => (unquoted(self.text.get(&span)), span),
            None => (
                self.text.get(&self.part(Rule::path)).to_vec(),
                self.part(Rule::path),
            ),
        };
        let path = OsStr::from_bytes(&path).into();
        FileName { path, span }
    }

    fn feed(&self) -> FeedDeclaration {
        let (mut order, mut format) = (Order::Sequential, Format::default());
        let mut column: &[u8] = b"";
        for (rule, span) in &self.arguments {
            let mut give_type = |column_type| {
                (format.types.get_or_insert_default()).push((column.to_vec(), column_type))
            };
            match rule {
                Rule::random => order = Order::Random,
                Rule::unique => order = Order::Unique,
                Rule::tab => format.delimiter = Some(b'\t'),
                Rule::delimiter => format.delimiter = Some(self.text.bytes[span.start + 1]),
                Rule::null_text => format.null = Some(unquoted(self.text.get(span))),
                Rule::types => format.types = Some(format.types.unwrap_or_default()),
                Rule::column => column = self.text.get(span),
                Rule::text_type => give_type(ColumnType::Text),
                Rule::int_type => give_type(ColumnType::Int),
                Rule::double_type => give_type(ColumnType::Double),
                Rule::list_type => give_type(ColumnType::List),
                _ => {}
            }
        }
        FeedDeclaration {
            name: self.part(Rule::variable),
            file: self.file(),
            order,
            format,
        }
    }
}

fn for_loop(variable: Slot, from: Expr, to: Expr, symbols: &mut Symbols) -> Op {
    Op::For(Box::new(Loop {
        variable,
        from,
        to,
        current: symbols.nameless(),
        last: symbols.nameless(),
        end: 0,
    }))
}
