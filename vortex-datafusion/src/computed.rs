//! The engine's functions of one value as ours.
//!
//! Only those are here that grow or fall with their input, at least in places, since a test of one skips zones. The
//! engine's own kernels do as well as ours on the rest.
//!
//! Most agree with ours on all but extreme inputs, where one side wraps around or fails. Such inputs are *doubtful*: a
//! scan lets them pass, and the engine decides.

use std::ops::{Range, RangeInclusive};

use datafusion::arrow::datatypes::{
    DECIMAL128_MAX_PRECISION, DataType, IntervalMonthDayNano, Schema, TimeUnit,
};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::ScalarFunctionExpr;
use datafusion::physical_expr::expressions::{
    self as engine, BinaryExpr, CastExpr, NegativeExpr, TryCastExpr,
};
use vortex_array::{PType, Temporal, is_utc};
use vortex_expr::{Expr, Literal, call};

use crate::casts::{keeps_values, value_type};
use crate::util::{EngineExpr, text_literal};

const SECOND: i128 = 1_000_000_000;
const DAY: i128 = 86_400 * SECOND;

/// The years 1 to 9999, in days since 1970. The engine's calendar ends some way beyond them.
const CALENDAR_DAYS: Range<i128> = -719_162..2_932_897;
/// The years 1800 to 2099. The engine knows the zones' rules for no later year, and does some of its work in 64 bits of
/// nanoseconds, which reach over a century further each way.
const MODERN_DAYS: Range<i128> = -62_091..47_482;
/// The most days that an interval may add to a modern time, so that nanoseconds still hold the sum.
const MOST_SHIFT_DAYS: i128 = 36_500;
const LONGEST_MONTH_DAYS: i128 = 31;

/// What `date_part` and our `extract` call by the same name, and count alike.
const FIELDS: [&str; 10] = [
    "year", "quarter", "month", "week", "day", "doy", "dow", "hour", "minute", "second",
];
/// The same for `date_trunc`.
const PERIODS: [&str; 8] = [
    "year", "quarter", "month", "week", "day", "hour", "minute", "second",
];

/// One of our values, for one of the engine's.
pub struct Computed {
    pub value: Expr,
    /// True at least for the rows where the two differ, or where either fails.
    pub doubt: Option<Expr>,
}

impl Computed {
    fn exact(value: Expr) -> Self {
        Self { value, doubt: None }
    }
}

/// The argument of a function, if just one is no literal.
pub fn only_input(function: &EngineExpr) -> Option<&EngineExpr> {
    let mut arguments = function.children();
    arguments.retain(|argument| !argument.is::<engine::Literal>());
    match arguments[..] {
        [only] => Some(only),
        _ => None,
    }
}

/// `function`, given that its [`only_input`] is `value` in our terms.
pub fn convert(function: &EngineExpr, value: Expr, schema: &Schema) -> Option<Computed> {
    let input = Input::new(only_input(function)?, value, schema)?;
    if let Some(binary) = function.downcast_ref::<BinaryExpr>() {
        return input.arithmetic(binary);
    }
    if let Some(named) = function.downcast_ref::<ScalarFunctionExpr>() {
        return input.function(named);
    }
    if function.is::<CastExpr>() || function.is::<TryCastExpr>() {
        return input.cast(&function.data_type(schema).ok()?);
    }
    if function.is::<NegativeExpr>() {
        return input.change_sign("-");
    }
    None
}

/// The argument that varies.
struct Input {
    /// Equal to the engine's, but it may have a narrower type.
    value: Expr,
    data_type: DataType,
    /// Its type before the engine widened it, which tells that some results cannot overflow.
    narrow_type: DataType,
}

/// Which side of an operator the constant is on.
#[derive(Clone, Copy, PartialEq)]
enum Side {
    Left,
    Right,
}

impl Input {
    fn new(input: &EngineExpr, value: Expr, schema: &Schema) -> Option<Self> {
        let data_type = value_type(&input.data_type(schema).ok()?).clone();
        let mut narrow_type = data_type.clone();
        if let Some(cast) = input.downcast_ref::<CastExpr>() {
            let uncast = cast.expr().data_type(schema).ok()?;
            if keeps_values(&uncast, &data_type) {
                narrow_type = value_type(&uncast).clone();
            }
        }
        Some(Self {
            value,
            data_type,
            narrow_type,
        })
    }

    fn arithmetic(&self, binary: &BinaryExpr) -> Option<Computed> {
        let (constant, side) = match binary.left().downcast_ref::<engine::Literal>() {
            Some(left) => (left.value(), Side::Left),
            None => {
                let right = binary.right().downcast_ref::<engine::Literal>()?;
                (right.value(), Side::Right)
            }
        };
        let op = *binary.op();
        match *constant {
            ScalarValue::IntervalMonthDayNano(Some(interval)) if side == Side::Right => {
                self.shift(op, interval)
            }
            _ if constant.data_type() != self.data_type => None,
            ScalarValue::Float32(Some(float)) => self.float_arithmetic(op, float.into(), side),
            ScalarValue::Float64(Some(float)) => self.float_arithmetic(op, float, side),
            _ => self.integer_arithmetic(op, integer(constant)?, side),
        }
    }

    /// With a finite constant that is not zero, no number becomes a NaN, whose sign would be the compiler's choice.
    fn float_arithmetic(&self, op: Operator, constant: f64, side: Side) -> Option<Computed> {
        let sign = match op {
            _ if !constant.is_finite() || constant == 0.0 => return None,
            Operator::Plus => "+",
            Operator::Minus => "-",
            Operator::Multiply => "*",
            Operator::Divide if side == Side::Right => "/",
            _ => return None,
        };
        Some(Computed::exact(self.beside(sign, constant.into(), side)?))
    }

    fn integer_arithmetic(&self, op: Operator, constant: i128, side: Side) -> Option<Computed> {
        let (least, most) = number_type(&self.data_type)?.range().into_inner();
        // Each operator comes with the inputs for which it does not overflow.
        let (sign, safe) = match (op, side) {
            (Operator::Plus, _) => ("+", least - constant..=most - constant),
            (Operator::Minus, Side::Right) => ("-", least + constant..=most + constant),
            (Operator::Minus, Side::Left) => ("-", constant - most..=constant - least),
            (Operator::Multiply, _) if constant > 0 => ("*", least / constant..=most / constant),
            (Operator::Multiply, _) if constant < 0 => ("*", most / constant..=least / constant),
            (Operator::Divide, Side::Right) if constant > 0 => ("//", least..=most),
            _ => return None,
        };
        self.between(safe, self.beside(sign, constant.into(), side)?)
    }

    /// The operator on this and a constant, in the engine's type.
    fn beside(&self, sign: &'static str, constant: Expr, side: Side) -> Option<Expr> {
        let ptype = number_type(&self.data_type)?;
        let mut sides = [self.value.clone().cast(ptype), constant.cast(ptype)];
        if side == Side::Left {
            sides.reverse();
        }
        Some(call(sign, sides))
    }

    /// `-` or `abs`, both of which overflow for the least integer.
    fn change_sign(&self, name: &'static str) -> Option<Computed> {
        let ptype = number_type(&self.data_type)?;
        let value = call(name, [self.value.clone().cast(ptype)]);
        if ptype.is_float() {
            return Some(Computed::exact(value));
        }
        if !ptype.is_signed() {
            return None;
        }
        let most = *ptype.range().end();
        self.between(-most..=most, value)
    }

    fn function(&self, function: &ScalarFunctionExpr) -> Option<Computed> {
        match (function.name(), function.args()) {
            ("abs", [_]) => self.change_sign("abs"),
            (name @ ("floor" | "ceil"), [_]) if self.data_type.is_floating() => {
                let value = call(name.to_owned(), [self.value.clone()]);
                Some(Computed::exact(value))
            }
            ("date_part", [field, _]) => {
                let field = one_of(&FIELDS, field)?;
                self.on_calendar(call("extract", [field, self.value.clone()]))
            }
            ("date_trunc", [period, _]) if self.is_on_utc_clock() => {
                let value = call(
                    "date_trunc",
                    [one_of(&PERIODS, period)?, self.value.clone()],
                );
                Some(self.within(MODERN_DAYS, value))
            }
            _ => None,
        }
    }

    fn cast(&self, to: &DataType) -> Option<Computed> {
        use DataType::{Date32, Float64, Timestamp};
        let value = self.value.clone();
        match (&self.data_type, to) {
            (Timestamp(..), Date32) => {
                let date = Temporal::Date(vortex_array::TimeUnit::Day).dtype(true);
                self.on_calendar(value.cast(date))
            }
            // Times compare by what they denote, so a finer unit changes nothing until it overflows.
            (Date32, Timestamp(_, None)) => Some(self.within(MODERN_DAYS, value)),
            (Timestamp(unit, zone), Timestamp(finer, same)) if unit <= finer && zone == same => {
                Some(self.within(MODERN_DAYS, value))
            }
            (from, Float64) if from.is_integer() => Some(Computed::exact(value.cast(PType::F64))),
            (from, to) if from.is_integer() && to.is_integer() => {
                self.between(number_type(to)?.range(), value)
            }
            _ => None,
        }
    }

    /// A date or a timestamp, plus or minus an interval.
    fn shift(&self, op: Operator, interval: IntervalMonthDayNano) -> Option<Computed> {
        let sign = match op {
            Operator::Plus => "+",
            Operator::Minus => "-",
            _ => return None,
        };
        let nanoseconds = i128::from(interval.nanoseconds);
        // The engine keeps the type, and so cuts off what is finer than that.
        let fits_type = match self.data_type {
            DataType::Date32 => nanoseconds == 0,
            _ => nanoseconds % SECOND == 0,
        };
        let most_days = i128::from(interval.months).abs() * LONGEST_MONTH_DAYS
            + i128::from(interval.days).abs()
            + nanoseconds.abs() / DAY;
        if !self.is_on_utc_clock() || !fits_type || most_days > MOST_SHIFT_DAYS {
            return None;
        }
        let interval = Literal::Interval {
            months: interval.months,
            days: interval.days,
            nanoseconds,
        };
        let value = call(sign, [self.value.clone(), interval.into()]);
        Some(self.within(MODERN_DAYS, value))
    }

    /// Whether it is a date or a timestamp whose clock is never changed.
    fn is_on_utc_clock(&self) -> bool {
        match &self.data_type {
            DataType::Date32 => true,
            DataType::Timestamp(_, zone) => zone.as_deref().is_none_or(is_utc),
            _ => false,
        }
    }

    /// `value` reads this off the calendar or the clock of its zone.
    fn on_calendar(&self, value: Expr) -> Option<Computed> {
        Some(match self.data_type {
            DataType::Timestamp(..) if !self.is_on_utc_clock() => self.within(MODERN_DAYS, value),
            DataType::Timestamp(TimeUnit::Nanosecond, _) => Computed::exact(value),
            DataType::Timestamp(..) | DataType::Date32 => self.within(CALENDAR_DAYS, value),
            _ => return None,
        })
    }

    /// `value` is the engine's for times on these days.
    fn within(&self, days: Range<i128>, value: Expr) -> Computed {
        let is_early = self
            .value
            .clone()
            .lt(Literal::Nanoseconds(days.start * DAY));
        let is_late = self
            .value
            .clone()
            .gt_eq(Literal::Nanoseconds(days.end * DAY));
        Computed {
            value,
            doubt: Some(is_early.or(is_late)),
        }
    }

    /// `value` is the engine's for the integers that are `safe`.
    fn between(&self, safe: RangeInclusive<i128>, value: Expr) -> Option<Computed> {
        let possible = number_type(&self.narrow_type)?.range();
        if safe.contains(possible.start()) && safe.contains(possible.end()) {
            return Some(Computed::exact(value));
        }
        let is_safe = self.value.clone().between(*safe.start(), *safe.end());
        Some(Computed {
            value,
            doubt: Some(!is_safe),
        })
    }
}

/// The name that a literal gives, if it is among `names`.
fn one_of(names: &[&str], literal: &EngineExpr) -> Option<Expr> {
    let name = text_literal(literal)?.to_lowercase();
    names.contains(&name.as_str()).then(|| name.into())
}

fn number_type(data_type: &DataType) -> Option<PType> {
    match data_type {
        DataType::Float32 => Some(PType::F32),
        DataType::Float64 => Some(PType::F64),
        _ if data_type.is_integer() => Some(PType::integer(
            data_type.primitive_width()?,
            data_type.is_signed_integer(),
        )),
        _ => None,
    }
}

fn integer(constant: &ScalarValue) -> Option<i128> {
    if !constant.data_type().is_integer() {
        return None;
    }
    match constant
        .cast_to(&DataType::Decimal128(DECIMAL128_MAX_PRECISION, 0))
        .ok()?
    {
        ScalarValue::Decimal128(value, ..) => value,
        _ => None,
    }
}
