//! The functions that pgbench lacks.

use std::io::Write;

use bstr::ByteSlice;
use jiff::Timestamp;
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;
use rand_distr::{Gamma, LogNormal, Pareto, Poisson};

use super::texts::{MAX_TEXT_BYTES, Texts, too_long};
use super::{EvalError, format, function, json, lists, strings};
use crate::script::Random;
use crate::script::stream::{SEQUENCE, Setting, Stream};
use crate::script::value::{Kind, Value};

/// pgvector's limit.
const MAX_DIMENSIONS: i64 = 16_000;
const MAX_RANDOM_ELEMENTS: i64 = 1_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extension {
    Cardinality,
    Choice,
    Element,
    Format,
    JsonArray,
    JsonObject,
    Length,
    List,
    Lpad,
    Now,
    Nurand,
    RandomGamma,
    RandomList,
    RandomLognormal,
    RandomPareto,
    RandomPoisson,
    RandomString,
    RandomTimestamp,
    RandomVector,
    Replace,
    Rpad,
    Sequence,
    SplitPart,
    Substr,
    Text,
    ToList,
    UuidV4,
    UuidV7,
    WeightedChoice,
}

impl Extension {
    /// The parser has checked the number of arguments.
    #[inline(never)]
    pub(super) fn call(
        self,
        arguments: &[Value],
        texts: &mut Texts,
        stream: &mut Stream,
        setting: Setting,
    ) -> Result<Value, EvalError> {
        if arguments.iter().any(|it| self.gives_null_for(*it)) {
            return Ok(Value::NULL);
        }
        let int = |index: usize| texts.scalar(arguments[index])?.to_int();
        let double = |index: usize| finite(texts.scalar(arguments[index])?.to_double()?);
        let random = &mut stream.random;
        match self {
            Extension::Cardinality => lists::cardinality(arguments[0], texts),
            Extension::Choice => Ok(arguments[random.up_to(arguments.len() as u64 - 1) as usize]),
            Extension::Element => lists::element(arguments[0], arguments[1], texts),
            Extension::Format => format::format(texts, arguments[0], &arguments[1..]),
            Extension::JsonArray => json::array(arguments, texts),
            Extension::JsonObject => json::object(arguments.as_chunks().0, texts),
            Extension::Length => {
                let text = texts.text_of(arguments[0])?;
                Ok((texts.get(text).chars().count() as i64).into())
            }
            Extension::List => lists::of(arguments.iter().copied().map(Ok), texts),
            Extension::Lpad | Extension::Rpad => {
                let (width, fill) = (int(1)?, arguments.get(2).copied());
                format::pad(texts, arguments[0], width, fill, self == Extension::Lpad)
            }
            Extension::Now => timestamp(stream.began + setting.epoch_shift, texts),
            Extension::Nurand => nurand(int(0)?, [int(1)?, int(2)?], int(3)?, random),
            Extension::RandomGamma => Gamma::new(double(0)?, double(1)?)
                .map(|gamma| random.sample(gamma).into())
                .map_err(|_| EvalError::new("gamma shape and scale must be greater than zero")),
            Extension::RandomList => random_list(int(0)?, [int(1)?, int(2)?], texts, random),
            Extension::RandomLognormal => LogNormal::new(double(0)?, double(1)?)
                .ok()
                .filter(|_| double(1).is_ok_and(|sigma| sigma >= 0.0))
                .map(|lognormal| random.sample(lognormal).into())
                .ok_or_else(|| EvalError::new("lognormal sigma must not be negative")),
            Extension::RandomPareto => Pareto::new(double(0)?, double(1)?)
                .map(|pareto| random.sample(pareto).into())
                .map_err(|_| EvalError::new("pareto minimum and shape must be greater than zero")),
            Extension::RandomPoisson => {
                let poisson = Poisson::new(double(0)?)
                    .map_err(|_| EvalError::new("poisson mean must be above 0 and below 1e19"))?;
                Ok(Value::from(random.sample(poisson)).to_int()?.into())
            }
            Extension::RandomString => {
                let lengths = [int(0)?, int(1)?];
                random_string(lengths, arguments.get(2).copied(), texts, random)
            }
            Extension::RandomTimestamp => {
                let bounds = [instant(arguments[0], texts)?, instant(arguments[1], texts)?];
                timestamp(uniform(bounds, random)?, texts)
            }
            Extension::RandomVector => random_vector(int(0)?, texts, random),
            Extension::Replace => strings::replace(arguments, texts),
            Extension::Sequence => Ok((stream.deal(SEQUENCE, setting.clients) as i64 + 1).into()),
            Extension::SplitPart => strings::split_part(arguments[0], arguments[1], int(2)?, texts),
            Extension::Substr => {
                let count = (arguments.len() > 2).then(|| int(2)).transpose()?;
                strings::substr(arguments[0], int(1)?, count, texts)
            }
            Extension::Text => texts.text_of(arguments[0]),
            Extension::ToList => lists::to_list(arguments[0], texts),
            Extension::UuidV4 => uuid(uuid::Builder::from_random_bytes(random.bytes()), texts),
            Extension::UuidV7 => {
                // The transaction's start rather than the present, so that a retry gets the same.
                let millis = (stream.began + setting.epoch_shift) as u64 / 1000;
                let builder = uuid::Builder::from_unix_timestamp_millis(millis, &random.bytes());
                uuid(builder, texts)
            }
            Extension::WeightedChoice => weighted_choice(arguments.as_chunks().0, texts, random),
        }
    }

    fn gives_null_for(self, argument: Value) -> bool {
        use Extension::*;
        match self {
            Choice | WeightedChoice | JsonArray | JsonObject | List => false,
            Cardinality | Element | ToList => argument.stands_for_null(),
            _ => argument.is_null(),
        }
    }
}

fn finite(parameter: f64) -> Result<f64, EvalError> {
    match parameter.is_finite() {
        true => Ok(parameter),
        false => Err(EvalError::new("a distribution's parameters must be finite")),
    }
}

#[inline]
fn uniform([low, high]: [i64; 2], random: &mut Random) -> Result<i64, EvalError> {
    let offset = |count: i64| Ok(random.up_to(count as u64 - 1) as i64);
    function::draw(&[low.into(), high.into()], offset)?.to_int()
}

/// TPC-C's non-uniform random function. Its constant C is the seed, brought into `0..=a`.
fn nurand(a: i64, bounds: [i64; 2], seed: i64, random: &mut Random) -> Result<Value, EvalError> {
    let mixed = uniform([0, a], random)? | uniform(bounds, random)?;
    let shifted = i128::from(mixed) + i128::from(seed.rem_euclid(a + 1));
    let [low, high] = bounds;
    Ok((low + shifted.rem_euclid(i128::from(high - low + 1)) as i64).into())
}

fn weighted_choice(
    pairs: &[[Value; 2]],
    texts: &Texts,
    random: &mut Random,
) -> Result<Value, EvalError> {
    let refusal = || EvalError::new("weights must be finite, not negative, and not all zero");
    let weight = |weight: Value| match texts.scalar(weight)?.to_double()? {
        weight @ 0.0.. => Ok(weight),
        _ => Err(refusal()),
    };
    let total = pairs.iter().map(|pair| weight(pair[1]));
    let drawn = total.sum::<Result<f64, _>>()? * random.unit();
    let mut cumulative = 0.0;
    for &[value, share] in pairs {
        cumulative += weight(share)?;
        if cumulative > drawn {
            return Ok(value);
        }
    }
    Err(refusal())
}

/// Draws the length of a `random_string`.
#[inline]
pub(super) fn string_length(lengths: [i64; 2], random: &mut Random) -> Result<usize, EvalError> {
    if lengths[0] < 0 {
        return Err(EvalError::new("random_string length must not be negative"));
    }
    if lengths[1] > MAX_TEXT_BYTES as i64 {
        return Err(too_long());
    }
    Ok(uniform(lengths, random)? as usize)
}

fn random_string(
    lengths: [i64; 2],
    alphabet: Option<Value>,
    texts: &mut Texts,
    random: &mut Random,
) -> Result<Value, EvalError> {
    let length = string_length(lengths, random)?;
    let Some(alphabet) = alphabet else {
        return texts.make(|texts| {
            random.append_alphanumerics(length, &mut texts.bytes);
            Ok(())
        });
    };
    let alphabet = texts.text_of(alphabet)?;
    texts.build(Kind::Text, |texts, out| {
        let letters = texts.get(alphabet);
        if letters.is_empty() || !letters.is_utf8() {
            return Err(EvalError::new(
                "random_string alphabet must be UTF-8, and not empty",
            ));
        }
        let mut missing = length;
        while missing > 0 {
            // A draw that lands inside a character is dropped, so each is as likely as any other.
            let start = random.up_to(letters.len() as u64 - 1) as usize;
            match letters[start].leading_ones() {
                0 => out.push(letters[start]),
                1 => continue,
                width => out.extend_from_slice(&letters[start..start + width as usize]),
            }
            missing -= 1;
        }
        Ok(())
    })
}

/// Microseconds since 1970. A time without an offset is in UTC.
fn instant(value: Value, texts: &mut Texts) -> Result<i64, EvalError> {
    let value = texts.text_of(value)?;
    let text = texts.get(value);
    let parsed = Pieces::parse(text).and_then(|pieces| {
        let civil = pieces.date().to_datetime(pieces.time().unwrap_or_default());
        pieces
            .to_numeric_offset()
            .unwrap_or(Offset::UTC)
            .to_timestamp(civil)
    });
    parsed.map(Timestamp::as_microsecond).map_err(|_| {
        let advice = b"\"; write it as 2024-01-31 or 2024-01-31 12:00:00+01";
        EvalError::join(&[b"invalid timestamp \"", text, advice])
    })
}

fn random_list(
    count: i64,
    bounds: [i64; 2],
    texts: &mut Texts,
    random: &mut Random,
) -> Result<Value, EvalError> {
    if !(0..=MAX_RANDOM_ELEMENTS).contains(&count) {
        return Err(EvalError::new(format!(
            "random_list makes 0 to {MAX_RANDOM_ELEMENTS} elements (not {count})"
        )));
    }
    let values = (0..count).map(|_| uniform(bounds, random).map(Value::from));
    lists::of(values, texts)
}

fn timestamp(micros: i64, texts: &mut Texts) -> Result<Value, EvalError> {
    let instant = Timestamp::from_microsecond(micros);
    let civil = Offset::UTC.to_datetime(instant.expect("it is now, or between two timestamps"));
    texts.make(|texts| {
        // Writing to a Vec cannot fail.
        let _ = write!(texts.bytes, "{} {:.6}+00", civil.date(), civil.time());
        Ok(())
    })
}

/// Components are uniform between -1 and 1, with the six decimals that a `float4` keeps.
fn random_vector(
    dimensions: i64,
    texts: &mut Texts,
    random: &mut Random,
) -> Result<Value, EvalError> {
    if !(1..=MAX_DIMENSIONS).contains(&dimensions) {
        return Err(EvalError::new(format!(
            "a vector has 1 to {MAX_DIMENSIONS} dimensions (not {dimensions})"
        )));
    }
    texts.make(|Texts { bytes, .. }| {
        for index in 0..dimensions {
            bytes.push(if index == 0 { b'[' } else { b',' });
            let millionths = random.up_to(2 * 999_999) as i64 - 999_999;
            bytes.extend_from_slice(if millionths < 0 { b"-0." } else { b"0." });
            let mut digits = itoa::Buffer::new();
            bytes.extend_from_slice(&digits.format(1_000_000 + millionths.abs()).as_bytes()[1..]);
        }
        bytes.push(b']');
        Ok(())
    })
}

fn uuid(builder: uuid::Builder, texts: &mut Texts) -> Result<Value, EvalError> {
    let mut buffer = uuid::Uuid::encode_buffer();
    let text = builder.into_uuid().hyphenated().encode_lower(&mut buffer);
    texts.add(Kind::Text, text.as_bytes())
}
