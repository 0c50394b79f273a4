//! The meta-commands with arguments that pgbench lacks: `\for`, `\assert`, `\feed` and `\next`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use bstr::ByteSlice;

use super::expression::{parse_assertion, parse_new_expression, unquoted};
use super::{Directive, MetaCommand, Rule};
use crate::script::diagnostic::{Diagnostic, Parsed, closest};
use crate::script::feed::Order;
use crate::script::program::Loop;
use crate::script::{Op, Symbols, is_variable_name};

const ORDERS: [(&str, Order); 3] = [
    ("sequential", Order::Sequential),
    ("random", Order::Random),
    ("unique", Order::Unique),
];

impl MetaCommand<'_> {
    pub(super) fn for_loop(&mut self, symbols: &mut Symbols) -> Parsed<Directive> {
        self.read_name()?;
        let rest = self.unread();
        let from = self.text.scan(Rule::next_bound, rest.clone());
        let from = from
            .map(|(_, from)| from)
            .filter(|from| {
                self.text
                    .scan(Rule::next_word, from.end..rest.end)
                    .is_some()
            })
            .ok_or_else(|| self.lacking("missing argument"))?;
        Ok(Directive::Run(Op::For(Box::new(Loop {
            variable: symbols.intern(self.word(1)),
            to: parse_new_expression(self.text, from.end..rest.end, symbols)?,
            from: parse_new_expression(self.text, from, symbols)?,
            current: symbols.nameless(),
            last: symbols.nameless(),
            end: 0,
        }))))
    }

    pub(super) fn assertion(&mut self, symbols: &mut Symbols) -> Parsed<Directive> {
        let (condition, message) = parse_assertion(self.text, self.unread(), symbols)?;
        Ok(Directive::Run(Op::Assert { condition, message }))
    }

    pub(super) fn feed(&mut self) -> Parsed<Directive> {
        self.read_name()?;
        self.words.extend(
            self.text
                .scan(Rule::next_path, self.unread())
                .map(|(_, path)| path),
        );
        if !self.read_word() {
            return Err(self.lacking("missing argument"));
        }
        self.expect_end()?;
        let typed = self.word(3);
        let order = ORDERS
            .iter()
            .find(|(name, _)| typed.eq_ignore_ascii_case(name.as_bytes()));
        let &(_, order) = order.ok_or_else(|| {
            let mistake = self.about_word("unrecognized order", 3).naming(typed);
            let known = closest(typed, ORDERS.map(|(name, _)| name));
            mistake.with_help(known.map(|known| format!("did you mean {known}?")))
        })?;
        let path = match self.word(2) {
            quoted @ [b'\'', .., b'\''] => unquoted(quoted),
            bare => bare.to_vec(),
        };
        Ok(Directive::Feed {
            path: PathBuf::from(OsStr::from_bytes(&path)),
            order,
        })
    }

    pub(super) fn next(&mut self) -> Parsed<Directive> {
        self.read_name()?;
        if self.read_word() {
            self.check_name(2)?;
        }
        self.expect_end()?;
        Ok(Directive::Next)
    }

    fn read_name(&mut self) -> Parsed<()> {
        match self.read_word() {
            true => self.check_name(1),
            false => Err(self.lacking("missing argument")),
        }
    }

    fn check_name(&self, index: usize) -> Parsed<()> {
        let name = self.word(index);
        match is_variable_name(name) {
            true => Ok(()),
            false => Err(bad_name(name, self.words[index].clone())),
        }
    }

    fn expect_end(&mut self) -> Parsed<()> {
        match self.read_word() {
            true => Err(self.about_word("too many arguments", self.words.len() - 1)),
            false => Ok(()),
        }
    }
}

pub fn bad_name(name: &[u8], span: std::ops::Range<usize>) -> Box<Diagnostic> {
    let help = match name {
        [b':', rest @ ..] => format!("write {} without the colon here", rest.as_bstr()),
        _ => "a name has letters, digits and _, and does not start with a digit".to_owned(),
    };
    Diagnostic::at("invalid name", span)
        .naming(name)
        .with_help(help)
}
