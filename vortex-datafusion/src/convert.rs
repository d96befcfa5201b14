//! The engine's expressions as ours, where they mean exactly the same.

use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::common::ScalarValue;
use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::ScalarFunctionExpr;
use datafusion::physical_expr::expressions::{
    BinaryExpr, CaseExpr, CastExpr, Column, DynamicFilterPhysicalExpr, InListExpr, IsNotNullExpr,
    IsNullExpr, LikeExpr, Literal, NotExpr,
};
use vortex_array::expr::{self, Floats, MAX_DEPTH, Op, nested};
use vortex_array::{Array, Context};
use vortex_file::Expr;

use crate::Engine;

/// One level here can become a few of ours.
const MOST_DEPTH: usize = MAX_DEPTH / 4;

pub fn is_dynamic(filter: &Engine) -> bool {
    filter
        .exists(|node| Ok(node.is::<DynamicFilterPhysicalExpr>()))
        .unwrap_or(false)
}

/// The names that lead to a column, or to a field within structs.
pub fn field_names(expr: &Engine, schema: &Schema) -> Option<Vec<String>> {
    if let Some(column) = expr.downcast_ref::<Column>() {
        return Some(vec![column.name().into()]);
    }
    let (parent, names) = expr
        .downcast_ref::<ScalarFunctionExpr>()
        .filter(|it| it.name() == "get_field")?
        .args()
        .split_first()?;
    let (mut path, mut data_type) = (field_names(parent, schema)?, parent.data_type(schema).ok()?);
    for name in names {
        let (name, DataType::Struct(fields)) = (scalar(name)?.try_as_str()??, data_type) else {
            return None;
        };
        data_type = fields.find(name)?.1.data_type().clone();
        path.push(name.into());
    }
    Some(path)
}

fn scalar(expr: &Engine) -> Option<&ScalarValue> {
    expr.downcast_ref::<Literal>().map(Literal::value)
}

fn plain(data_type: &DataType) -> &DataType {
    if let DataType::Dictionary(_, values) = data_type {
        values
    } else {
        data_type
    }
}

/// Whether a cast keeps every value, so that comparing by value sees through it.
pub fn keeps_values(from: &DataType, to: &DataType) -> bool {
    use DataType::*;
    let digits = |it: &DataType| match *it {
        Decimal32(precision, scale)
        | Decimal64(precision, scale)
        | Decimal128(precision, scale) => Some((i16::from(precision) - i16::from(scale), scale)),
        _ => it.is_integer().then(|| {
            (
                [3, 5, 10, 20][it.primitive_width().unwrap_or(8).ilog2() as usize],
                0,
            )
        }),
    };
    match (plain(from), plain(to)) {
        (from, to) if from == to || from.is_string() && to.is_string() => true,
        (Float32, Float64) => true,
        (from, to) if to.is_integer() => {
            from.is_integer()
                && from.primitive_width() < to.primitive_width()
                && from.is_signed_integer() <= to.is_signed_integer()
        }
        (from, to) => digits(from)
            .zip(digits(to))
            .is_some_and(|(from, to)| from.0 <= to.0 && from.1 <= to.1),
    }
}

/// A column, a field or a literal of a type that we compare as the engine does.
fn operand(expr: &Engine, schema: &Schema) -> Option<Expr> {
    use DataType::*;
    let data_type = expr.data_type(schema).ok()?;
    let is_comparable = match plain(&data_type) {
        Interval(_) | Float16 => false,
        other => {
            other.is_primitive()
                || other.is_string()
                || matches!(other, Boolean | Binary | LargeBinary | BinaryView)
        }
    };
    if let Some(value) = scalar(expr) {
        // A NaN's place depends on its bits, which a change of width does not keep.
        let is_nan = matches!(value, ScalarValue::Float32(Some(it)) if it.is_nan());
        let (cx, array) = (
            &mut Context::default(),
            value
                .to_array()
                .ok()
                .filter(|_| (is_comparable || value.is_null()) && !is_nan)?,
        );
        return expr::Literal::try_from(Array::from_arrow(&array, cx).ok()?.scalar(0, cx).ok()?)
            .ok()
            .map(Expr::from);
    }
    match expr.downcast_ref::<CastExpr>() {
        Some(cast) if keeps_values(&cast.expr().data_type(schema).ok()?, &data_type) => {
            operand(cast.expr(), schema)
        }
        _ => field_names(expr, schema)
            .filter(|_| is_comparable && !matches!(plain(&data_type), Duration(_)))
            .map(nested),
    }
}

/// The terms of a chain of one operator.
fn terms(expr: &Engine, op: Operator) -> Vec<&Engine> {
    let (mut open, mut terms) = (vec![expr], Vec::new());
    while let Some(expr) = open.pop() {
        match expr
            .downcast_ref::<BinaryExpr>()
            .filter(|it| *it.op() == op)
        {
            Some(binary) => open.extend([binary.right(), binary.left()]),
            None => terms.push(expr),
        }
    }
    terms
}

fn condition(expr: &Engine, schema: &Schema, depth: usize) -> Option<Expr> {
    let inner = |expr: &Engine| {
        (depth < MOST_DEPTH)
            .then(|| condition(expr, schema, depth + 1))
            .flatten()
    };
    let unless = |negated: bool, expr: Expr| if negated { !expr } else { expr };
    let is_null = |subject: &Engine| {
        let is_plain = !matches!(subject.data_type(schema).ok()?, DataType::Union(..));
        let field = || {
            field_names(subject, schema)
                .filter(|_| is_plain)
                .map(nested)
        };
        operand(subject, schema)
            .or_else(field)
            .or_else(|| inner(subject))
            .map(Expr::is_null)
    };
    if let Some(binary) = expr.downcast_ref::<BinaryExpr>() {
        let sides = || operand(binary.left(), schema).zip(operand(binary.right(), schema));
        let op = match *binary.op() {
            op @ (Operator::And | Operator::Or) => {
                let terms = terms(expr, op)
                    .into_iter()
                    .map(inner)
                    .collect::<Option<Vec<_>>>()?;
                return terms.into_iter().reduce(if op == Operator::And {
                    Expr::and
                } else {
                    Expr::or
                });
            }
            Operator::IsDistinctFrom => {
                return sides().map(|(left, right)| left.is_distinct_from(right));
            }
            Operator::IsNotDistinctFrom => {
                return sides().map(|(left, right)| !left.is_distinct_from(right));
            }
            Operator::Eq => Op::Eq,
            Operator::NotEq => Op::NotEq,
            Operator::Lt => Op::Lt,
            Operator::LtEq => Op::LtEq,
            Operator::Gt => Op::Gt,
            Operator::GtEq => Op::GtEq,
            _ => return None,
        };
        let has_column = scalar(binary.left()).is_none() || scalar(binary.right()).is_none();
        sides()
            .filter(|_| has_column)
            .map(|(left, right)| left.compare(op, right))
    } else if let Some(list) = expr.downcast_ref::<InListExpr>() {
        // The engine looks floats up by their bits.
        let subject = operand(list.expr(), schema)
            .filter(|_| scalar(list.expr()).is_none() && !list.list().is_empty())?;
        let is_float = plain(&list.expr().data_type(schema).ok()?).is_floating();
        let items = list
            .list()
            .iter()
            .map(|item| scalar(item).and(operand(item, schema)))
            .collect::<Option<Vec<_>>>();
        items
            .filter(|_| !is_float)
            .map(|items| unless(list.negated(), subject.is_in(items)))
    } else if let Some(like) = expr.downcast_ref::<LikeExpr>() {
        let (subject, pattern) = (
            operand(like.expr(), schema)?,
            scalar(like.pattern())?.try_as_str()??,
        );
        // Beyond ASCII, the engine's idea of case depends on the batch.
        (!like.case_insensitive() && scalar(like.expr()).is_none() && pattern.len() < 1000)
            .then(|| unless(like.negated(), subject.like(pattern)))
    } else if let Some(not) = expr.downcast_ref::<NotExpr>() {
        inner(not.arg()).map(|inner| !inner)
    } else if let Some(test) = expr.downcast_ref::<IsNullExpr>() {
        is_null(test.arg())
    } else if let Some(test) = expr.downcast_ref::<IsNotNullExpr>() {
        is_null(test.arg()).map(|test| !test)
    } else {
        operand(expr, schema).filter(|_| {
            expr.data_type(schema)
                .is_ok_and(|it| it == DataType::Boolean)
        })
    }
}

/// The same condition.
pub fn exact(filter: &Engine, schema: &Schema) -> Option<Expr> {
    condition(filter, schema, 0).map(|condition| condition.with_floats(Floats::Total))
}

/// A condition that is true at least where `filter`, as it now stands, is.
pub fn relaxed(filter: &Engine, schema: &Schema) -> Option<Expr> {
    fn at_least(expr: &Engine, schema: &Schema, depth: usize) -> Option<Expr> {
        let inner = |expr: &Engine| {
            (depth < MOST_DEPTH)
                .then(|| at_least(expr, schema, depth + 1))
                .flatten()
        };
        let any = |terms: Vec<&Engine>| {
            terms
                .into_iter()
                .map(inner)
                .collect::<Option<Vec<_>>>()?
                .into_iter()
                .reduce(Expr::or)
        };
        if let Some(dynamic) = expr.downcast_ref::<DynamicFilterPhysicalExpr>() {
            return inner(&dynamic.current().ok()?);
        }
        if let Some(case) = expr.downcast_ref::<CaseExpr>() {
            return any(case
                .when_then_expr()
                .iter()
                .map(|(_, then)| then)
                .chain(case.else_expr())
                .collect());
        }
        match expr.downcast_ref::<BinaryExpr>().map(BinaryExpr::op) {
            Some(Operator::And) => terms(expr, Operator::And)
                .into_iter()
                .filter_map(inner)
                .reduce(Expr::and),
            Some(Operator::Or) => any(terms(expr, Operator::Or)),
            _ => condition(expr, schema, 0),
        }
    }
    at_least(filter, schema, 0).map(|condition| condition.with_floats(Floats::Total))
}
