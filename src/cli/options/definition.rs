//! The terms in which an option is defined once, for command lines, plans, help and completions.

use crate::base::event::Failure;
use crate::cli::plan_syntax::{Flag, List};

#[derive(Clone, Copy)]
pub struct Opt {
    /// Its name in a plan, and with `-` for `_` on a command line.
    pub key: &'static str,
    pub short: Option<char>,
    pub takes: Takes,
    /// Empty for an option that help leaves out.
    pub help: &'static str,
}

impl Opt {
    pub(super) const BLANK: Opt = Opt {
        key: "",
        short: None,
        takes: Takes::Nothing,
        help: "",
    };

    pub fn long(&self) -> String {
        self.key.replace('_', "-")
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Takes {
    Nothing,
    /// A value, which help calls by this name.
    Value(&'static str),
    /// A value only as `--name=VALUE`.
    OptionalValue(&'static str),
}

/// The mode of the main command that an option belongs to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Any,
    Initialization,
    Benchmarking,
}

/// Some of a command's options, under one heading of its help.
#[derive(Clone, Copy)]
pub struct Section {
    pub title: &'static str,
    pub options: &'static [Opt],
}

impl Section {
    /// The options that help lists.
    pub fn shown(&self) -> impl Iterator<Item = &'static Opt> + use<> {
        self.options.iter().filter(|option| !option.help.is_empty())
    }

    /// One of another command's. A wrong title does not compile.
    pub const fn titled(title: &str, sections: &[Section]) -> Section {
        let (title, mut index, mut matched) = (title.as_bytes(), 0, 0);
        while matched < title.len() {
            let other = sections[index].title.as_bytes();
            match other.len() == title.len() && other[matched] == title[matched] {
                true => matched += 1,
                false => (index, matched) = (index + 1, 0),
            }
        }
        sections[index]
    }
}

/// Why parsing ended early.
pub enum Stop {
    Failed(Failure),
    /// An option such as `--show-script` was all that was asked.
    Answered,
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Stop::Failed(failure)
    }
}

/// A type that holds what was given for an option.
pub trait Field {
    /// What one use of the option gives.
    type Item;
    /// How a plan writes it.
    type Written;

    fn of(item: Self::Item) -> Self;

    /// Takes in a later use of the option, or what a higher layer has for it.
    fn overlay(&mut self, later: Self);
}

impl Field for bool {
    type Item = bool;
    type Written = Flag;

    fn of(item: bool) -> Self {
        item
    }

    fn overlay(&mut self, later: bool) {
        *self |= later;
    }
}

impl<T> Field for Option<T> {
    type Item = T;
    type Written = String;

    fn of(item: T) -> Self {
        Some(item)
    }

    fn overlay(&mut self, later: Self) {
        *self = later.or(self.take());
    }
}

impl<T> Field for Vec<T> {
    type Item = T;
    type Written = List;

    fn of(item: T) -> Self {
        vec![item]
    }

    fn overlay(&mut self, later: Self) {
        self.extend(later);
    }
}

/// The type of an option's key in a plan: the one after `as`, or else what suits its value.
macro_rules! written {
    (as $Written:ty, $($rest:tt)*) => { $Written };
    ([$optional:literal] $Type:ty) => { FlagOr<String> };
    (($value:literal) $Type:ty) => { <$Type as Field>::Written };
    (($value:literal)) => { List };
    ($($Type:ty)?) => { Flag };
}

/// Defines a struct with a typed field for each option, and an [`Opt`] and a key of the same name.
///
/// An option is `-LETTER name("VALUE")`, or `name["VALUE"]` if the value may be left out, and its
/// doc comment is its help. `: TYPE = PARSER` gives it a field. `=> ACTION` is for options that
/// share one of the fields in the struct's head. A plan writes it as [`written`] says.
macro_rules! options {
    (
        $(#[$about:meta])*
        pub struct $Options:ident { $($(#[$shared_about:meta])* pub $shared:ident: $Shared:ty,)* }
        $(in $mode:ident {$(
            $(#[doc = $help:literal])*
            $(-$short:ident)? $name:ident $(($value:literal))? $([$optional:literal])?
            $(as $Written:ty)? $(: $Type:ty = $parser:expr)? $(=> $action:expr)?;
        )*})*
    ) => {
        $(#[$about])*
        #[derive(Default)]
        pub struct $Options {
            /// The modes that the options given are restricted to.
            pub modes: Vec<Mode>,
            /// The keys of the options that were given, even as `false`.
            pub given: Vec<&'static str>,
            $($(#[$shared_about])* pub $shared: $Shared,)*
            $($($(pub $name: $Type,)?)*)*
        }

        /// A table, since a struct with a field for each key takes the compiler many seconds.
        pub(super) const KEYS: &[KeyRule] = &[$($(KeyRule {
            option: &Opt::$name,
            uses: uses::<written!($(as $Written,)? $(($value))? $([$optional])? $($Type)?)>,
            has_action: !concat!($(stringify!($action))?).is_empty(),
        },)*)*];

        #[expect(non_upper_case_globals, reason = "named as the fields are")]
        #[expect(clippy::needless_update, reason = "most options leave something blank")]
        impl Opt {$($(
            pub const $name: Opt = Opt {
                key: stringify!($name),
                $(short: Some(stringify!($short).as_bytes()[0] as char),)?
                $(takes: Takes::Value($value),)?
                $(takes: Takes::OptionalValue($optional),)?
                help: concat!($($help),*).trim_ascii_start(),
                ..Opt::BLANK
            };
        )*)*}

        impl $Options {
            /// Parses one use of an option into its field.
            pub fn set(&mut self, value: &Value) -> Result<(), Stop> {
                self.given.push(value.option.key);
                self.apply(value)
            }

            pub(super) fn apply(&mut self, value: &Value) -> Result<(), Stop> {
                match value.option.key {
                    $($(stringify!($name) => {
                        self.modes.push(Mode::$mode);
                        $(let parser: fn(&Value) -> Result<<$Type as Field>::Item, Failure> = $parser;
                        self.$name.overlay(Field::of(parser(value)?));)?
                        $(let action: Action = $action;
                        action(self, value)?;)?
                    })*)*
                    key => unreachable!("{key} is not in the table of options"),
                }
                Ok(())
            }

            /// Takes in all that a higher layer gives.
            pub fn overlay(&mut self, higher: Self) {
                self.modes.overlay(higher.modes);
                self.given.overlay(higher.given);
                $(self.$shared.overlay(higher.$shared);)*
                $($($(<$Type>::overlay(&mut self.$name, higher.$name);)?)*)*
            }
        }
    };
}

/// Lists a command's options by section. `name("VALUE"): "help"` describes one in other words.
macro_rules! sections {
    ($($title:literal { $($name:ident $(($value:literal))? $(: $help:literal)?,)* })*) => {
        &[$($crate::cli::options::Section {
            title: $title,
            options: &[$($crate::cli::options::Opt {
                $(takes: $crate::cli::options::Takes::Value($value),)?
                $(help: $help,)?
                ..$crate::cli::options::Opt::$name
            }),*],
        }),*]
    };
}

pub(crate) use {options, sections, written};
