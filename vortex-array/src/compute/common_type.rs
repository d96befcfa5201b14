//! The type in which the values of two types can meet.

use std::sync::Arc;

use vortex_buffer::{Result, error};

use crate::dtype::{DType, Field, Kind, MAX_DECIMAL_DIGITS, PType, Temporal, TimeUnit};

/// The narrowest type that holds the values of both, which is nullable if either is.
///
/// An integer beside a float becomes an `f64`, and a `u64` beside a signed integer an `i64`, though these do not hold
/// every value.
pub(super) fn common_type(left: &DType, right: &DType) -> Result<DType> {
    try_common_type(left, right).ok_or_else(|| {
        error!(
            Invalid,
            "{left} and {right} have no type in common; cast one of them"
        )
    })
}

fn try_common_type(left: &DType, right: &DType) -> Option<DType> {
    let inner = |left, right| Some(Arc::new(try_common_type(left, right)?));
    let kind = match (left.kind(), right.kind()) {
        (ours, theirs) if ours == theirs => ours.clone(),
        (Kind::Null, other) | (other, Kind::Null) => other.clone(),
        (&Kind::Primitive(left), &Kind::Primitive(right)) => {
            Kind::Primitive(common_ptype(left, right))
        }
        (Kind::Primitive(float), Kind::Decimal { .. })
        | (Kind::Decimal { .. }, Kind::Primitive(float))
            if float.is_float() =>
        {
            Kind::Primitive(PType::F64)
        }
        (Kind::Decimal { .. }, _) | (_, Kind::Decimal { .. }) => {
            Digits::of(left)?.max(Digits::of(right)?).decimal()?
        }
        (Kind::List(left), Kind::List(right) | Kind::FixedList(right, _))
        | (Kind::FixedList(left, _), Kind::List(right)) => Kind::List(inner(left, right)?),
        (Kind::FixedList(left, size), Kind::FixedList(right, other_size)) if size == other_size => {
            Kind::FixedList(inner(left, right)?, *size)
        }
        (Kind::Map { entry: left, .. }, Kind::Map { entry: right, .. }) => Kind::Map {
            entry: inner(left, right)?,
            keys_sorted: false,
        },
        (Kind::Struct(left), Kind::Struct(right)) => Kind::Struct(common_fields(left, right)?),
        _ => {
            let temporal = common_temporal(left.temporal()?, right.temporal()?)?;
            temporal.dtype(false).kind().clone()
        }
    };
    Some(DType::new(kind, left.is_nullable() || right.is_nullable()))
}

fn common_ptype(left: PType, right: PType) -> PType {
    if left.is_float() != right.is_float() {
        return PType::F64;
    }
    if left.is_float() || left.is_signed() == right.is_signed() {
        return std::cmp::max_by_key(left, right, |ptype| ptype.width());
    }
    // A signed type must be twice as wide as an unsigned one to hold it.
    let signed_width = |ptype: PType| {
        if ptype.is_signed() {
            ptype.width()
        } else {
            2 * ptype.width()
        }
    };
    let width = signed_width(left).max(signed_width(right));
    PType::integer(width.min(size_of::<i64>()), true)
}

/// Fields match by name, and keep the order of the left side.
fn common_fields(left: &[Field], right: &[Field]) -> Option<Arc<[Field]>> {
    if left.len() != right.len() {
        return None;
    }
    let mut fields = Vec::with_capacity(left.len());
    for ours in left {
        let theirs = right.iter().find(|field| field.name == ours.name)?;
        let dtype = try_common_type(&ours.dtype, &theirs.dtype)?;
        fields.push(Field::new(&ours.name, dtype));
    }
    Some(fields.into())
}

fn common_temporal<'a>(left: Temporal<'a>, right: Temporal<'a>) -> Option<Temporal<'a>> {
    use Temporal::*;
    let unit = finer_unit(left.unit(), right.unit());
    match (left, right) {
        (Date(_), Date(_)) => Some(Date(unit)),
        (Time(_), Time(_)) => Some(Time(unit)),
        (Duration(_), Duration(_)) => Some(Duration(unit)),
        // A moment and the reading of a clock in no known place do not compare.
        (Timestamp(_, zone), Timestamp(_, other_zone)) => {
            (zone.is_some() == other_zone.is_some()).then_some(Timestamp(unit, zone))
        }
        (Date(_), Timestamp(_, None)) | (Timestamp(_, None), Date(_)) => {
            Some(Timestamp(unit, None))
        }
        _ => None,
    }
}

pub(super) fn finer_unit(left: TimeUnit, right: TimeUnit) -> TimeUnit {
    std::cmp::min_by_key(left, right, |unit| unit.nanoseconds())
}

/// The decimal digits that an exact number may have on either side of its point.
#[derive(Clone, Copy)]
pub(super) struct Digits {
    pub whole: u16,
    pub fraction: u16,
}

impl Digits {
    /// Those of a decimal or an integer type.
    pub fn of(dtype: &DType) -> Option<Self> {
        match *dtype.kind() {
            Kind::Decimal { precision, scale } => Some(Self {
                whole: (i16::from(precision) - i16::from(scale)).max(0) as u16,
                fraction: scale.max(0) as u16,
            }),
            Kind::Primitive(ptype) if !ptype.is_float() => {
                Some(Self::of_integer(*ptype.range().end()))
            }
            _ => None,
        }
    }

    pub fn of_integer(integer: i128) -> Self {
        let whole = integer.unsigned_abs().max(1).ilog10() as u16 + 1;
        Self { whole, fraction: 0 }
    }

    fn max(self, other: Self) -> Self {
        Self {
            whole: self.whole.max(other.whole),
            fraction: self.fraction.max(other.fraction),
        }
    }

    pub fn precision(self) -> u16 {
        self.whole + self.fraction
    }

    /// The decimal type that has them, if they are not too many.
    pub fn decimal(self) -> Option<Kind> {
        (self.precision() <= MAX_DECIMAL_DIGITS.into()).then_some(Kind::Decimal {
            precision: self.precision() as u8,
            scale: self.fraction as i8,
        })
    }
}
