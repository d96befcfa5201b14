//! The term of a sum, with the engine's arithmetic. Values of every type are held as doubles.

use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{BinaryExpr, CastExpr, Literal};

use crate::util::EngineExpr;

/// With factors and scales up to these, no term and no sum of terms overflows, in whatever order it is computed.
const LARGEST_ORDINARY_FACTOR: f64 = 1e100;
const LARGEST_SCALE: f64 = 1e50;
/// Doubles hold every integer below this.
const EXACT_INTEGERS: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

/// `left * right`, perhaps times a constant or divided by one.
#[derive(Clone, Copy, Debug)]
pub struct Product {
    pub factor_type: FactorType,
    pub scale: Option<Scale>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FactorType {
    Double,
    /// The engine rounds each product to 32 bits, and adds in 64.
    Single,
    /// The engine's product wraps around past `max`.
    Integer {
        max: f64,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct Scale {
    constant: f64,
    divides: bool,
    /// Whether it is applied in 32 bits, and so to each term.
    pub is_single: bool,
}

impl Product {
    /// The product that `term` is, and its factors.
    pub fn of(term: &EngineExpr, schema: &Schema) -> Option<(Self, [EngineExpr; 2])> {
        let mut product = without_widening(term, schema)?.downcast_ref::<BinaryExpr>()?;
        let mut scale = None;
        if let Some((scaled, found)) = Scale::of(product) {
            product = without_widening(scaled, schema)?.downcast_ref::<BinaryExpr>()?;
            scale = Some(found);
        }
        let data_type = product.left().data_type(schema).ok()?;
        if *product.op() != Operator::Multiply
            || data_type != product.right().data_type(schema).ok()?
        {
            return None;
        }
        let factor_type = FactorType::of(&data_type)?;
        let factors = [product.left().clone(), product.right().clone()];
        Some((Self { factor_type, scale }, factors))
    }

    /// Whether a matrix may hold this factor: one whose product with the zero of an empty cell is zero, and which
    /// cannot overflow in the engine's separate multiplication and addition but not in a kernel's fused ones.
    #[inline]
    pub fn is_ordinary(factor: f64) -> bool {
        factor.abs() <= LARGEST_ORDINARY_FACTOR
    }

    /// The term, to the bit.
    #[inline]
    pub fn term(&self, left: f64, right: f64) -> f64 {
        let product = match self.factor_type {
            FactorType::Single => f64::from(left as f32 * right as f32),
            _ => left * right,
        };
        self.scaled(product)
    }

    #[inline]
    pub fn scaled(&self, value: f64) -> f64 {
        match self.scale {
            Some(scale) if scale.is_single => f64::from(scale.of_single(value as f32)),
            Some(scale) if scale.divides => value / scale.constant,
            Some(scale) => value * scale.constant,
            None => value,
        }
    }

    /// Whether doubles give the engine's sum of so many terms, with factors up to these magnitudes.
    pub fn fits_doubles(&self, largest_factors: [f64; 2], terms: f64) -> bool {
        let FactorType::Integer { max } = self.factor_type else {
            return true;
        };
        let product = largest_factors[0] * largest_factors[1];
        let sum = product * terms;
        product <= max && sum.max(self.scaled(sum).abs()) < EXACT_INTEGERS
    }
}

impl FactorType {
    fn of(data_type: &DataType) -> Option<Self> {
        match data_type {
            DataType::Float64 => Some(Self::Double),
            DataType::Float32 => Some(Self::Single),
            _ if data_type.is_integer() => {
                let max = as_double(&ScalarValue::max(data_type)?)?;
                Some(Self::Integer { max })
            }
            _ => None,
        }
    }
}

impl Scale {
    /// What `expr` scales, and how.
    fn of(expr: &BinaryExpr) -> Option<(&EngineExpr, Self)> {
        let divides = match expr.op() {
            Operator::Multiply => false,
            Operator::Divide => true,
            _ => return None,
        };
        let (scaled, literal) = match expr.right().downcast_ref::<Literal>() {
            Some(literal) => (expr.left(), literal),
            None if divides => return None,
            None => (expr.right(), expr.left().downcast_ref::<Literal>()?),
        };
        let is_single = match literal.value() {
            ScalarValue::Float32(_) => true,
            ScalarValue::Float64(_) => false,
            ScalarValue::Int64(_) if !divides => false,
            _ => return None,
        };
        let constant = as_double(literal.value())?;
        let scale = Self {
            constant,
            divides,
            is_single,
        };
        let is_moderate = (1.0 / LARGEST_SCALE..=LARGEST_SCALE).contains(&constant.abs());
        is_moderate.then_some((scaled, scale))
    }

    #[inline(always)]
    pub fn of_single(self, value: f32) -> f32 {
        if self.divides {
            value / self.constant as f32
        } else {
            value * self.constant as f32
        }
    }
}

/// `expr` without a cast that keeps every value of a product.
fn without_widening<'a>(expr: &'a EngineExpr, schema: &Schema) -> Option<&'a EngineExpr> {
    let Some(cast) = expr.downcast_ref::<CastExpr>() else {
        return Some(expr);
    };
    let from = cast.expr().data_type(schema).ok()?;
    let widens = match cast.cast_type() {
        DataType::Float64 => from.is_integer() || from.is_floating(),
        DataType::Int64 => from.is_integer(),
        DataType::UInt64 => from.is_unsigned_integer(),
        _ => false,
    };
    widens.then_some(cast.expr())
}

fn as_double(value: &ScalarValue) -> Option<f64> {
    match value.cast_to(&DataType::Float64) {
        Ok(ScalarValue::Float64(double)) => double,
        _ => None,
    }
}
