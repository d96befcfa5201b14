//! The engine's filters as ours: exactly, or else as a condition that keeps at least their rows.
//!
//! Throughout, `None` means that we cannot say it so, and that the engine keeps the work.

use std::cell::RefCell;

use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::common::ScalarValue;
use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::ScalarFunctionExpr;
use datafusion::physical_expr::expressions::{
    BinaryExpr, CaseExpr, CastExpr, Column, DynamicFilterPhysicalExpr, InListExpr, IsNotNullExpr,
    IsNullExpr, LikeExpr, Literal, NotExpr,
};
use vortex_array::{Array, Context};
use vortex_expr::{Floats, MAX_DEPTH, Op, call, nested};
use vortex_file::Expr;

use crate::casts::{is_binary, keeps_values, value_type};
use crate::computed;
use crate::util::{EngineExpr, text_literal};

/// One level of the engine's can become a few of ours.
const MAX_ENGINE_DEPTH: usize = MAX_DEPTH / 4;
/// A `LIKE` pattern of this many bytes or more is left to the engine.
const LONG_PATTERN_BYTES: usize = 1000;

/// The same condition.
pub fn exact(filter: &EngineExpr, schema: &Schema) -> Option<Expr> {
    let doubts = RefCell::default();
    let condition = Converter::new(schema, &doubts).condition(filter)?;
    let is_exact = doubts.into_inner().is_empty();
    is_exact.then(|| condition.with_floats(Floats::Total))
}

/// A condition that is true at least where `filter`, as it now stands, is.
pub fn relaxed(filter: &EngineExpr, schema: &Schema) -> Option<Expr> {
    let condition = Converter::new(schema, &RefCell::default()).relaxed(filter)?;
    Some(condition.with_floats(Floats::Total))
}

/// Whether a join or a top-k changes the filter while the query runs.
pub fn is_dynamic(filter: &EngineExpr) -> bool {
    filter
        .exists(|node| Ok(node.is::<DynamicFilterPhysicalExpr>()))
        .unwrap_or(false)
}

/// The names that lead to a column, or to a field within structs.
pub fn field_names(expr: &EngineExpr, schema: &Schema) -> Option<Vec<String>> {
    if let Some(column) = expr.downcast_ref::<Column>() {
        return Some(vec![column.name().into()]);
    }
    let function = expr.downcast_ref::<ScalarFunctionExpr>()?;
    if function.name() != "get_field" {
        return None;
    }
    let (parent, names) = function.args().split_first()?;
    let mut path = field_names(parent, schema)?;
    let mut data_type = parent.data_type(schema).ok()?;
    for name in names {
        let name = text_literal(name)?;
        // The same function also looks keys up in maps.
        let DataType::Struct(fields) = data_type else {
            return None;
        };
        let (_, field) = fields.find(name)?;
        data_type = field.data_type().clone();
        path.push(name.into());
    }
    Some(path)
}

#[derive(Clone, Copy)]
struct Converter<'a> {
    schema: &'a Schema,
    /// The conditions around the one at hand.
    depth: usize,
    /// Where one of these is true, what has been converted may differ from the engine's, or fail.
    doubts: &'a RefCell<Vec<Expr>>,
}

impl<'a> Converter<'a> {
    fn new(schema: &'a Schema, doubts: &'a RefCell<Vec<Expr>>) -> Self {
        Self {
            schema,
            depth: 0,
            doubts,
        }
    }

    fn deeper(self) -> Option<Self> {
        let depth = self.depth + 1;
        (depth <= MAX_ENGINE_DEPTH).then_some(Self { depth, ..self })
    }

    fn type_of(self, expr: &EngineExpr) -> Option<DataType> {
        expr.data_type(self.schema).ok()
    }

    fn condition(self, expr: &EngineExpr) -> Option<Expr> {
        if let Some(binary) = expr.downcast_ref::<BinaryExpr>() {
            match *binary.op() {
                Operator::And => self.chain(expr, Operator::And, Expr::and),
                Operator::Or => self.chain(expr, Operator::Or, Expr::or),
                _ => self.comparison(binary),
            }
        } else if let Some(list) = expr.downcast_ref::<InListExpr>() {
            self.in_list(list)
        } else if let Some(like) = expr.downcast_ref::<LikeExpr>() {
            self.like(like)
        } else if let Some(not) = expr.downcast_ref::<NotExpr>() {
            Some(!self.deeper()?.condition(not.arg())?)
        } else if let Some(test) = expr.downcast_ref::<IsNullExpr>() {
            self.null_test(test.arg())
        } else if let Some(test) = expr.downcast_ref::<IsNotNullExpr>() {
            Some(!self.null_test(test.arg())?)
        } else if let Some(search) = self.text_search(expr) {
            Some(search)
        } else if self.type_of(expr)? == DataType::Boolean {
            self.operand(expr)
        } else {
            None
        }
    }

    /// A chain of ANDs or of ORs is one level, however long.
    fn chain(self, expr: &EngineExpr, op: Operator, join: fn(Expr, Expr) -> Expr) -> Option<Expr> {
        let inner = self.deeper()?;
        let mut converted = Vec::new();
        for term in terms(expr, op) {
            converted.push(inner.condition(term)?);
        }
        converted.into_iter().reduce(join)
    }

    fn comparison(self, binary: &BinaryExpr) -> Option<Expr> {
        if *binary.op() == Operator::Eq
            && let Some(test) = self.start_is_among(binary.left(), [binary.right()])
        {
            return Some(test);
        }
        // Only a test against a literal skips zones, and so only that is worth computing here.
        let has_literal = binary.left().is::<Literal>() || binary.right().is::<Literal>();
        let convert = if has_literal {
            Self::operand
        } else {
            Self::stored
        };
        let left = convert(self, binary.left())?;
        let right = convert(self, binary.right())?;
        let op = match binary.op() {
            Operator::IsDistinctFrom => return Some(left.is_distinct_from(right)),
            Operator::IsNotDistinctFrom => return Some(!left.is_distinct_from(right)),
            Operator::Eq => Op::Eq,
            Operator::NotEq => Op::NotEq,
            Operator::Lt => Op::Lt,
            Operator::LtEq => Op::LtEq,
            Operator::Gt => Op::Gt,
            Operator::GtEq => Op::GtEq,
            _ => return None,
        };
        if binary.left().is::<Literal>() && binary.right().is::<Literal>() {
            return None;
        }
        Some(left.compare(op, right))
    }

    fn in_list(self, list: &InListExpr) -> Option<Expr> {
        // The engine looks floats up by their bits.
        let is_float = value_type(&self.type_of(list.expr())?).is_floating();
        if is_float || list.expr().is::<Literal>() || list.list().is_empty() {
            return None;
        }
        if let Some(test) = self.start_is_among(list.expr(), list.list()) {
            return Some(if list.negated() { !test } else { test });
        }
        let subject = self.operand(list.expr())?;
        let mut items = Vec::new();
        for item in list.list() {
            items.push(convert_literal(item.downcast_ref::<Literal>()?.value())?);
        }
        let test = subject.is_in(items);
        Some(if list.negated() { !test } else { test })
    }

    /// If `start` is the first so many letters of a column, the test that they are one of `texts`. As ranges of the
    /// column's own values, that skips zones and runs on encoded strings.
    fn start_is_among<'e>(
        self,
        start: &EngineExpr,
        texts: impl IntoIterator<Item = &'e EngineExpr>,
    ) -> Option<Expr> {
        let (column, letters) = first_letters(start)?;
        if !value_type(&self.type_of(column)?).is_string() {
            return None;
        }
        let column = self.stored(column)?;
        let mut tests = Vec::new();
        for text in texts {
            let text = text_literal(text)?;
            if text.chars().count() != letters || text.len() >= LONG_PATTERN_BYTES {
                return None;
            }
            tests.push(call("starts_with", [column.clone(), text.into()]));
        }
        tests.into_iter().reduce(Expr::or)
    }

    fn like(self, like: &LikeExpr) -> Option<Expr> {
        let pattern = text_literal(like.pattern())?;
        // Beyond ASCII, the engine's idea of case depends on the batch.
        if like.case_insensitive()
            || like.expr().is::<Literal>()
            || pattern.len() >= LONG_PATTERN_BYTES
        {
            return None;
        }
        let test = self.operand(like.expr())?.like(pattern);
        Some(if like.negated() { !test } else { test })
    }

    /// These run on encoded strings, as `LIKE` does. The engine itself makes a `LIKE` of `starts_with`.
    fn text_search(self, expr: &EngineExpr) -> Option<Expr> {
        let function = expr.downcast_ref::<ScalarFunctionExpr>()?;
        let (name @ ("ends_with" | "contains"), [text, sought]) =
            (function.name(), function.args())
        else {
            return None;
        };
        let sought = text_literal(sought)?;
        if sought.len() >= LONG_PATTERN_BYTES || !value_type(&self.type_of(text)?).is_string() {
            return None;
        }
        Some(call(name.to_owned(), [self.stored(text)?, sought.into()]))
    }

    fn null_test(self, subject: &EngineExpr) -> Option<Expr> {
        if let Some(operand) = self.stored(subject) {
            return Some(operand.is_null());
        }
        // A field of any type can be null. But the engine calls a union null if its member is.
        if let Some(names) = field_names(subject, self.schema)
            && !matches!(self.type_of(subject)?, DataType::Union(..))
        {
            return Some(nested(names).is_null());
        }
        Some(self.deeper()?.condition(subject)?.is_null())
    }

    /// A value that is [`Self::stored`], or is computed from one.
    fn operand(self, expr: &EngineExpr) -> Option<Expr> {
        if let Some(stored) = self.stored(expr) {
            return Some(stored);
        }
        let input = self.deeper()?.operand(computed::only_input(expr)?)?;
        if self.uncast(expr).is_some() {
            return Some(input);
        }
        let result = computed::convert(expr, input, self.schema)?;
        self.doubts.borrow_mut().extend(result.doubt);
        Some(result.value)
    }

    /// What is within a cast that keeps every value.
    fn uncast(self, expr: &EngineExpr) -> Option<&EngineExpr> {
        let inner = expr.downcast_ref::<CastExpr>()?.expr();
        keeps_values(&self.type_of(inner)?, &self.type_of(expr)?).then_some(inner)
    }

    /// A column, a field or a literal of a type that we compare as the engine does.
    fn stored(self, expr: &EngineExpr) -> Option<Expr> {
        if let Some(literal) = expr.downcast_ref::<Literal>() {
            return convert_literal(literal.value());
        }
        if let Some(inner) = self.uncast(expr) {
            return self.stored(inner);
        }
        let names = field_names(expr, self.schema)?;
        let data_type = self.type_of(expr)?;
        if !is_comparable(&data_type) || matches!(value_type(&data_type), DataType::Duration(_)) {
            return None;
        }
        Some(nested(names))
    }

    fn relaxed(self, expr: &EngineExpr) -> Option<Expr> {
        if let Some(dynamic) = expr.downcast_ref::<DynamicFilterPhysicalExpr>() {
            return self.deeper()?.relaxed(&dynamic.current().ok()?);
        }
        if let Some(case) = expr.downcast_ref::<CaseExpr>() {
            // Whichever branch is taken, one of the results has to be true.
            let results = case.when_then_expr().iter().map(|(_, then)| then);
            return self.relaxed_any(results.chain(case.else_expr()).collect());
        }
        match expr.downcast_ref::<BinaryExpr>().map(BinaryExpr::op) {
            Some(Operator::And) => {
                // Leaving out a term only lets more rows through.
                let inner = self.deeper()?;
                let all = terms(expr, Operator::And).into_iter();
                all.filter_map(|term| inner.relaxed(term)).reduce(Expr::and)
            }
            Some(Operator::Or) => self.relaxed_any(terms(expr, Operator::Or)),
            _ => {
                // The doubts come first, so that nothing is computed for the rows that they let pass.
                let doubts = RefCell::default();
                let condition = Converter::new(self.schema, &doubts).condition(expr)?;
                let mut alternatives = doubts.into_inner();
                alternatives.push(condition);
                alternatives.into_iter().reduce(Expr::or)
            }
        }
    }

    fn relaxed_any(self, alternatives: Vec<&EngineExpr>) -> Option<Expr> {
        let inner = self.deeper()?;
        let mut converted = Vec::new();
        for alternative in alternatives {
            converted.push(inner.relaxed(alternative)?);
        }
        converted.into_iter().reduce(Expr::or)
    }
}

/// The text and the count in `left(text, count)` or `substr(text, 1, count)`.
fn first_letters(expr: &EngineExpr) -> Option<(&EngineExpr, usize)> {
    let number = |expr: &EngineExpr| match expr.downcast_ref::<Literal>()?.value() {
        ScalarValue::Int64(Some(number)) => usize::try_from(*number).ok(),
        _ => None,
    };
    let function = expr.downcast_ref::<ScalarFunctionExpr>()?;
    match (function.name(), function.args()) {
        ("left", [text, count]) => Some((text, number(count)?)),
        ("substr", [text, from, count]) if number(from)? == 1 => Some((text, number(count)?)),
        _ => None,
    }
}

fn is_comparable(data_type: &DataType) -> bool {
    match value_type(data_type) {
        DataType::Interval(_) | DataType::Float16 => false,
        DataType::Boolean => true,
        other => other.is_primitive() || other.is_string() || is_binary(other),
    }
}

fn convert_literal(value: &ScalarValue) -> Option<Expr> {
    // A NaN's place depends on its bits, which a change of width does not keep.
    let is_narrow_nan = matches!(value, ScalarValue::Float32(Some(float)) if float.is_nan());
    if is_narrow_nan || !(value.is_null() || is_comparable(&value.data_type())) {
        return None;
    }
    let cx = &mut Context::default();
    let array = Array::from_arrow(&value.to_array().ok()?, cx).ok()?;
    let literal = vortex_expr::Literal::try_from(array.scalar(0, cx).ok()?).ok()?;
    Some(literal.into())
}

/// The terms of a chain of one operator, from left to right. The chain can be too long for recursion.
fn terms(expr: &EngineExpr, op: Operator) -> Vec<&EngineExpr> {
    let mut pending = vec![expr];
    let mut terms = Vec::new();
    while let Some(expr) = pending.pop() {
        match expr.downcast_ref::<BinaryExpr>() {
            Some(binary) if *binary.op() == op => pending.extend([binary.right(), binary.left()]),
            _ => terms.push(expr),
        }
    }
    terms
}
