//! The functions of expressions.

use super::EvalError;
use super::cache::Cache;
use super::operator::Operator;
use super::texts::Texts;
use crate::script::number::Fixed;
use crate::script::random::{self, Exponential, Permutation, Random, Zipfian};
use crate::script::value::{Kind, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Function {
    Abs,
    Debug,
    Double,
    Exp,
    Greatest,
    HashFnv1a,
    HashMurmur2,
    Int,
    Least,
    Ln,
    Mod,
    Permute,
    Pi,
    Pow,
    Random,
    RandomExponential,
    RandomGaussian,
    RandomZipfian,
    Sqrt,
}

/// What functions have worked out from arguments that seldom change.
#[derive(Default)]
pub struct Caches {
    exponential: Cache<u64, Exponential>,
    zipfian: Cache<(u64, u32), Zipfian>,
    permutation: Cache<(u64, u64), Permutation>,
}

impl Function {
    /// The parser has checked the number of arguments. `Debug` is printed by the caller.
    #[inline(always)]
    pub fn call(
        self,
        arguments: &mut [Value],
        texts: &Texts,
        random: &mut Random,
        caches: &mut Caches,
    ) -> Result<Value, EvalError> {
        if arguments.iter().any(|argument| argument.kind >= Kind::Null)
            && self.read_texts(arguments, texts)?
        {
            return Ok(Value::NULL);
        }
        self.on_scalars(arguments, random, caches)
    }

    /// Whether its last argument shapes a distribution.
    pub fn has_parameter(self) -> bool {
        use Function::{RandomExponential, RandomGaussian, RandomZipfian};
        matches!(self, RandomExponential | RandomGaussian | RandomZipfian)
    }

    /// No argument is text or NULL.
    #[inline(always)]
    pub fn on_scalars(
        self,
        arguments: &[Value],
        random: &mut Random,
        caches: &mut Caches,
    ) -> Result<Value, EvalError> {
        let int = |index: usize| arguments[index].to_int();
        let word = |index: usize| int(index).map(|int| int as u64);
        let double = |index: usize| arguments[index].to_double();
        Ok(match self {
            Function::Abs if arguments[0].kind == Kind::Int => int(0)?.wrapping_abs().into(),
            // Unlike `f64::abs`, this keeps a negative zero, as pgbench does.
            Function::Abs => double(0).map(|x| if x < 0.0 { -x } else { x })?.into(),
            Function::Debug => arguments[0],
            Function::Double => double(0)?.into(),
            Function::Exp => double(0)?.exp().into(),
            Function::Greatest => extreme(arguments, true)?,
            Function::HashFnv1a => (random::hash_fnv1a(word(0)?, word(1)?) as i64).into(),
            Function::HashMurmur2 => (random::hash_murmur2(word(0)?, word(1)?) as i64).into(),
            Function::Int => int(0)?.into(),
            Function::Least => extreme(arguments, false)?,
            Function::Ln => double(0)?.ln().into(),
            Function::Mod => Operator::Modulo.apply(arguments[0], arguments[1])?,
            Function::Permute => permute(word(0)?, int(1)?, word(2)?, caches)?.into(),
            Function::Pi => std::f64::consts::PI.into(),
            Function::Pow => double(0)?.powf(double(1)?).into(),
            Function::Random => draw(arguments, |count| Ok(random.up_to(count as u64 - 1) as i64))?,
            Function::RandomExponential => draw(arguments, |count| {
                exponential(count, double(2)?, random, caches)
            })?,
            Function::RandomGaussian => {
                draw(arguments, |count| gaussian(count, double(2)?, random))?
            }
            Function::RandomZipfian => draw(arguments, |count| {
                zipfian(count, double(2)?, random, caches)
            })?,
            Function::Sqrt => double(0)?.sqrt().into(),
        })
    }

    /// Turns textual arguments into numbers. Returns whether any argument is NULL.
    #[cold]
    fn read_texts(self, arguments: &mut [Value], texts: &Texts) -> Result<bool, EvalError> {
        for argument in arguments
            .iter_mut()
            .filter(|argument| argument.is_textual())
        {
            *argument = match self {
                Function::Debug => *argument,
                Function::Int | Function::Double => texts.parse(*argument)?,
                _ => texts.scalar(*argument)?,
            };
        }
        Ok(arguments.iter().any(|argument| argument.is_null()))
    }
}

/// The greatest or least argument; a double if any of them is.
#[inline(never)]
fn extreme(arguments: &[Value], greatest: bool) -> Result<Value, EvalError> {
    fn find<T: PartialOrd + Into<Value>>(
        arguments: &[Value],
        greatest: bool,
        convert: impl Fn(Value) -> Result<T, EvalError>,
    ) -> Result<Value, EvalError> {
        let mut best = convert(arguments[0])?;
        for &argument in &arguments[1..] {
            let next = convert(argument)?;
            // Next to a NaN neither wins, and pgbench then takes the later one.
            let keep = if greatest { best > next } else { best < next };
            best = if keep { best } else { next };
        }
        Ok(best.into())
    }
    if arguments
        .iter()
        .any(|argument| argument.kind == Kind::Double)
    {
        find(arguments, greatest, Value::to_double)
    } else {
        find(arguments, greatest, Value::to_int)
    }
}

#[inline(always)]
fn permute(value: u64, size: i64, seed: u64, caches: &mut Caches) -> Result<i64, EvalError> {
    match size {
        ..=0 => Err(EvalError::new(
            "permute size parameter must be greater than zero",
        )),
        1 => Ok(0),
        _ => {
            let size = size as u64;
            let permutation = caches
                .permutation
                .get((size, seed), || Permutation::new(size, seed));
            Ok(permutation.apply(value) as i64)
        }
    }
}

/// Draws between the first two arguments. `offset` is told how many values that range has.
#[inline(always)]
pub(super) fn draw(
    arguments: &[Value],
    offset: impl FnOnce(i64) -> Result<i64, EvalError>,
) -> Result<Value, EvalError> {
    let (low, high) = (arguments[0].to_int()?, arguments[1].to_int()?);
    if low > high {
        return Err(EvalError::new("empty range given to random"));
    }
    let count = high.checked_sub(low).and_then(|span| span.checked_add(1));
    let count = count.ok_or_else(|| EvalError::new("random range is too large"))?;
    Ok(low.wrapping_add(offset(count)?).into())
}

#[inline(always)]
fn exponential(
    count: i64,
    parameter: f64,
    random: &mut Random,
    caches: &mut Caches,
) -> Result<i64, EvalError> {
    if parameter <= 0.0 {
        return Err(bad_parameter("exponential", "greater than zero", parameter));
    }
    let distribution = caches
        .exponential
        .get(parameter.to_bits(), || Exponential::new(parameter));
    Ok(distribution.draw(count, random))
}

#[inline(always)]
fn gaussian(count: i64, parameter: f64, random: &mut Random) -> Result<i64, EvalError> {
    if parameter < 2.0 {
        return Err(bad_parameter("gaussian", "at least 2.000000", parameter));
    }
    Ok(random.gaussian(count, parameter))
}

#[inline(always)]
fn zipfian(
    count: i64,
    parameter: f64,
    random: &mut Random,
    caches: &mut Caches,
) -> Result<i64, EvalError> {
    // This refuses NaN too, on which pgbench loops for ever.
    if !(1.001..=1000.0).contains(&parameter) {
        return Err(bad_parameter(
            "zipfian",
            "in range [1.001, 1000]",
            parameter,
        ));
    }
    let count_bits = count.ilog2() + 1;
    let distribution = caches.zipfian.get((parameter.to_bits(), count_bits), || {
        Zipfian::new(parameter, count_bits)
    });
    Ok(distribution.draw(count, random))
}

#[cold]
fn bad_parameter(distribution: &str, rule: &str, parameter: f64) -> EvalError {
    EvalError::new(format!(
        "{distribution} parameter must be {rule} (not {})",
        Fixed(parameter)
    ))
}
