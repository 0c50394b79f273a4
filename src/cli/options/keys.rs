//! From a plan's keys to the parsers of its options.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use serde::Deserialize;
use toml::Spanned;

use super::definition::{Opt, Stop};
use super::table::{KEYS, Options};
use super::value::{Syntax, Value};
use crate::base::event::Failure;
use crate::cli::plan_syntax::{Document, List};
use crate::script::Dialect;

/// The options among the keys of a plan, or of one of its groups. Each has a value for each spelling
/// of it that the table uses.
#[derive(Default, Deserialize)]
pub struct Keys(BTreeMap<String, Vec<Spanned<List>>>);

/// What the meaning of a plan's values depends on.
pub struct Context<'a> {
    pub document: &'a Document<'a>,
    pub directory: &'a Path,
    pub syntax: Syntax,
    /// The dialect that the command line has chosen, which overrides the plan's.
    pub dialect: Option<Dialect>,
}

impl Keys {
    pub fn span(&self, option: &Opt) -> Option<Range<usize>> {
        self.0.get(option.key)?.first().map(Spanned::span)
    }

    /// Takes out an option that is written as one string.
    pub fn take(&mut self, option: &Opt, document: &Document) -> Result<Option<String>, Failure> {
        let last = self.0.remove(option.key).and_then(|mut all| all.pop());
        let text = last
            .map(|it| toml::Value::from(document.enter(it)).try_into())
            .transpose();
        text.map_err(|error| document.refusal(&error))
    }

    pub fn parse(mut self, context: &Context) -> Result<Options, Failure> {
        let (mut options, document) = (Options::default(), context.document);
        let (mut for_fields, mut for_actions) = (Vec::new(), Vec::new());
        for rule in KEYS {
            let spellings = self.0.remove(rule.option.key).unwrap_or_default();
            (options.given).extend((!spellings.is_empty()).then_some(rule.option.key));
            let values = if rule.has_action {
                &mut for_actions
            } else {
                &mut for_fields
            };
            for written in spellings {
                let span = written.span();
                let uses = (rule.uses)(document.enter(written).into());
                for text in uses.map_err(|error| document.refusal(&error))? {
                    values.push(Spanned::new(span.clone(), context.value(rule.option, text)));
                }
            }
        }
        context.apply(for_fields, &mut options)?;
        options.dialect = context.dialect.or(options.dialect);
        // A plan's scripts are picked and reported in the order in which they are written.
        for_actions.sort_by_key(|value| value.span().start);
        context.apply(for_actions, &mut options)?;
        Ok(options)
    }
}

impl Context<'_> {
    fn value(&self, option: &'static Opt, text: Option<String>) -> Value {
        Value {
            option,
            raw: text.map(Into::into),
            syntax: self.syntax,
            plan_directory: Some(self.directory.into()),
        }
    }

    fn apply(&self, values: Vec<Spanned<Value>>, options: &mut Options) -> Result<(), Failure> {
        values.into_iter().try_for_each(|value| {
            let value = self.document.enter(value);
            options.apply(&value).map_err(|stop| match stop {
                Stop::Failed(failure) => failure,
                Stop::Answered => {
                    Failure::new(format!("{} names nothing to run", value.option.key))
                }
            })
        })
    }
}
