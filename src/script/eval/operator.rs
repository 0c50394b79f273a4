//! Operators that evaluate both of their operands.

use super::EvalError;
use crate::script::value::{Kind, Value};

/// There is no "greater": as in pgbench, it is "less" with the operands swapped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Modulo,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    BitAnd,
    BitOr,
    BitXor,
    ShiftLeft,
    ShiftRight,
    Is,
}

impl Operator {
    #[inline(always)]
    pub fn apply(self, left: Value, right: Value) -> Result<Value, EvalError> {
        if left.kind == Kind::Int && right.kind == Kind::Int {
            self.on_ints(left.bits as i64, right.bits as i64)
        } else {
            self.on_mixed(left, right)
        }
    }

    pub fn compares(self) -> bool {
        use Operator::{Equal, Less, LessOrEqual, NotEqual};
        matches!(self, Equal | NotEqual | Less | LessOrEqual)
    }

    #[inline(always)]
    pub(super) fn on_ints(self, left: i64, right: i64) -> Result<Value, EvalError> {
        let checked = |result: Option<i64>, name| result.ok_or_else(|| out_of_range(name));
        Ok(match self {
            Operator::Add => checked(left.checked_add(right), "add")?.into(),
            Operator::Subtract => checked(left.checked_sub(right), "sub")?.into(),
            Operator::Multiply => checked(left.checked_mul(right), "mul")?.into(),
            Operator::Divide | Operator::Modulo if right == 0 => {
                return Err(EvalError::new("division by zero"));
            }
            Operator::Divide => checked(left.checked_div(right), "div")?.into(),
            Operator::Modulo => left.wrapping_rem(right).into(),
            Operator::Equal | Operator::Is => (left == right).into(),
            Operator::NotEqual => (left != right).into(),
            Operator::Less => (left < right).into(),
            Operator::LessOrEqual => (left <= right).into(),
            Operator::BitAnd => (left & right).into(),
            Operator::BitOr => (left | right).into(),
            Operator::BitXor => (left ^ right).into(),
            Operator::ShiftLeft => left.wrapping_shl(right as u32).into(),
            Operator::ShiftRight => left.wrapping_shr(right as u32).into(),
        })
    }

    #[inline]
    pub(super) fn on_mixed(self, left: Value, right: Value) -> Result<Value, EvalError> {
        if self == Operator::Is {
            return Ok((left == right).into());
        }
        if left.is_null() || right.is_null() {
            return Ok(Value::NULL);
        }
        let real = left.kind == Kind::Double || right.kind == Kind::Double;
        Ok(match self {
            Operator::Add if real => (left.to_double()? + right.to_double()?).into(),
            Operator::Subtract if real => (left.to_double()? - right.to_double()?).into(),
            Operator::Multiply if real => (left.to_double()? * right.to_double()?).into(),
            Operator::Divide if real => (left.to_double()? / right.to_double()?).into(),
            Operator::Equal if real => (left.to_double()? == right.to_double()?).into(),
            Operator::NotEqual if real => (left.to_double()? != right.to_double()?).into(),
            Operator::Less if real => (left.to_double()? < right.to_double()?).into(),
            Operator::LessOrEqual if real => (left.to_double()? <= right.to_double()?).into(),
            _ => self.on_ints(left.to_int()?, right.to_int()?)?,
        })
    }
}

#[cold]
fn out_of_range(operation: &str) -> EvalError {
    EvalError::new(format!("bigint {operation} out of range"))
}
