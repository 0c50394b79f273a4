//! The functions' names and parameters.

use super::extension::Extension;
use super::function::Function;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Callee {
    Pgbench(Function),
    Extension(Extension),
}

/// How a function is called.
pub struct Signature {
    pub name: &'static str,
    pub function: Callee,
    /// As a user would write them. A last one in brackets is optional, and `[seed]` defaults to `:default_seed`.
    pub parameters: &'static [&'static str],
}

const SEED: &str = "[seed]";
const MORE: &str = "...";
/// The same, for a function that may also be called without arguments.
const ANY_NUMBER: &str = "[...]";

const fn signature(
    name: &'static str,
    function: Function,
    parameters: &'static [&'static str],
) -> Signature {
    Signature {
        name,
        function: Callee::Pgbench(function),
        parameters,
    }
}

const fn extension(
    name: &'static str,
    function: Extension,
    parameters: &'static [&'static str],
) -> Signature {
    Signature {
        name,
        function: Callee::Extension(function),
        parameters,
    }
}

#[rustfmt::skip]
pub const SIGNATURES: &[Signature] = &[
    signature("abs", Function::Abs, &["number"]),
    signature("debug", Function::Debug, &["value"]),
    signature("double", Function::Double, &["number"]),
    signature("exp", Function::Exp, &["number"]),
    signature("greatest", Function::Greatest, &["number", MORE]),
    signature("hash", Function::HashMurmur2, &["value", SEED]),
    signature("hash_fnv1a", Function::HashFnv1a, &["value", SEED]),
    signature("hash_murmur2", Function::HashMurmur2, &["value", SEED]),
    signature("int", Function::Int, &["number"]),
    signature("least", Function::Least, &["number", MORE]),
    signature("ln", Function::Ln, &["number"]),
    signature("mod", Function::Mod, &["dividend", "divisor"]),
    signature("permute", Function::Permute, &["value", "size", SEED]),
    signature("pi", Function::Pi, &[]),
    signature("pow", Function::Pow, &["base", "exponent"]),
    signature("power", Function::Pow, &["base", "exponent"]),
    signature("random", Function::Random, &["low", "high"]),
    signature("random_exponential", Function::RandomExponential, &["low", "high", "parameter"]),
    signature("random_gaussian", Function::RandomGaussian, &["low", "high", "parameter"]),
    signature("random_zipfian", Function::RandomZipfian, &["low", "high", "parameter"]),
    signature("sqrt", Function::Sqrt, &["number"]),

    extension("cardinality", Extension::Cardinality, &["list"]),
    extension("choice", Extension::Choice, &["value", MORE]),
    extension("element", Extension::Element, &["list", "number"]),
    extension("format", Extension::Format, &["template", MORE]),
    extension("json_array", Extension::JsonArray, &["value", ANY_NUMBER]),
    extension("json_object", Extension::JsonObject, &["key", "value", ANY_NUMBER]),
    extension("length", Extension::Length, &["text"]),
    extension("list", Extension::List, &["value", ANY_NUMBER]),
    extension("lpad", Extension::Lpad, &["text", "width", "[fill]"]),
    extension("now", Extension::Now, &[]),
    extension("nurand", Extension::Nurand, &["a", "low", "high", SEED]),
    extension("random_gamma", Extension::RandomGamma, &["shape", "scale"]),
    extension("random_list", Extension::RandomList, &["count", "low", "high"]),
    extension("random_lognormal", Extension::RandomLognormal, &["mu", "sigma"]),
    extension("random_pareto", Extension::RandomPareto, &["minimum", "shape"]),
    extension("random_poisson", Extension::RandomPoisson, &["mean"]),
    extension("random_string", Extension::RandomString, &["shortest", "longest", "[alphabet]"]),
    extension("random_timestamp", Extension::RandomTimestamp, &["earliest", "latest"]),
    extension("random_vector", Extension::RandomVector, &["dimensions"]),
    extension("replace", Extension::Replace, &["text", "old", "new"]),
    extension("rpad", Extension::Rpad, &["text", "width", "[fill]"]),
    extension("sequence", Extension::Sequence, &[]),
    extension("split_part", Extension::SplitPart, &["text", "delimiter", "number"]),
    extension("substr", Extension::Substr, &["text", "first", "[count]"]),
    extension("text", Extension::Text, &["value"]),
    extension("to_list", Extension::ToList, &["text"]),
    extension("uuid_v4", Extension::UuidV4, &[]),
    extension("uuid_v7", Extension::UuidV7, &[]),
    extension("weighted_choice", Extension::WeightedChoice, &["value", "weight", MORE]),
];

impl Signature {
    pub fn is_variadic(&self) -> bool {
        self.parameters.last() == Some(&MORE)
    }

    pub fn takes_seed(&self) -> bool {
        self.parameters.last() == Some(&SEED)
    }

    /// Whether so many arguments may be written. All that stands before `...` is repeated.
    pub fn accepts(&self, count: usize) -> bool {
        let listed = self.parameters.len();
        match self.parameters.last() {
            Some(&MORE) => count > 0 && count.is_multiple_of(listed - 1),
            Some(&ANY_NUMBER) => count.is_multiple_of(listed - 1),
            Some(last) if last.starts_with('[') => count == listed || count == listed - 1,
            _ => count == listed,
        }
    }
}
