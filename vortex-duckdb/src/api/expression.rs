//! Copies of the filters that DuckDB's optimizer shows to a scan.

use libduckdb_sys::v2 as ffi;
use vortex_file::Result;
use vortex_file::expr::Op;

use super::calls::copy_text;
use super::logical_type::LogicalType;
use super::value::Value;

/// It bounds the stack that copying and translating take.
const MOST_DEPTH: usize = 64;
/// DuckDB walks all the children to find one, so copying them takes time by the square of their number.
const MOST_CHILDREN: u64 = 2048;

pub struct Expression {
    pub kind: ExpressionKind,
    pub logical_type: LogicalType,
    pub children: Vec<Expression>,
}

pub enum ExpressionKind {
    /// The table function's column at this position.
    Column(usize),
    Constant(Value),
    /// One that fails, and not one that gives null.
    Cast,
    Function(String),
    Not,
    And,
    Or,
    Compare(Op),
    /// Its children are the subject and the two ends. The API does not tell which of those count.
    Between,
    IsNull,
    IsNotNull,
    /// Its children are the subject and then the items.
    In,
    NotIn,
    DistinctFrom,
    NotDistinctFrom,
    /// Anything else, and what is too large to copy.
    Unknown,
}

impl Expression {
    /// `columns` has the position that each of DuckDB's references to a column stands for.
    pub(super) fn copy(
        node: ffi::duckdb_v2_expression_handle,
        columns: &[usize],
        depth: usize,
    ) -> Result<Self> {
        let mut copy = Self {
            kind: ExpressionKind::Unknown,
            logical_type: LogicalType(get!(duckdb_v2_expression_get_return_type(node))?),
            children: Vec::new(),
        };
        let count = get!(duckdb_v2_expression_get_child_count(node))?;
        if depth > MOST_DEPTH || count > MOST_CHILDREN {
            return Ok(copy);
        }
        copy.kind = kind_of(node, columns)?;
        for index in 0..count {
            let child = get!(duckdb_v2_expression_get_child(node, index))?;
            copy.children.push(Self::copy(child, columns, depth + 1)?);
        }
        Ok(copy)
    }
}

fn kind_of(node: ffi::duckdb_v2_expression_handle, columns: &[usize]) -> Result<ExpressionKind> {
    use ffi::DUCKDB_V2_EXPRESSION_TYPE::*;
    Ok(match get!(duckdb_v2_expression_get_type(node))? {
        DUCKDB_V2_EXPRESSION_TYPE_BOUND_COLUMN_REF => {
            let reference = get!(duckdb_v2_expression_column_ref_get_index(node))?;
            match columns.get(reference as usize) {
                Some(&column) => ExpressionKind::Column(column),
                None => ExpressionKind::Unknown,
            }
        }
        DUCKDB_V2_EXPRESSION_TYPE_VALUE_CONSTANT => {
            ExpressionKind::Constant(Value(get!(duckdb_v2_expression_constant_get_value(node))?))
        }
        DUCKDB_V2_EXPRESSION_TYPE_OPERATOR_CAST => {
            match get!(duckdb_v2_expression_cast_get_mode(node))? {
                ffi::DUCKDB_V2_CAST_MODE::DUCKDB_V2_CAST_MODE_NORMAL => ExpressionKind::Cast,
                _ => ExpressionKind::Unknown,
            }
        }
        DUCKDB_V2_EXPRESSION_TYPE_BOUND_FUNCTION => {
            let name = get!(duckdb_v2_expression_function_get_name(node))?;
            // SAFETY: the node lends it.
            ExpressionKind::Function(unsafe { copy_text(name) })
        }
        DUCKDB_V2_EXPRESSION_TYPE_OPERATOR_NOT => ExpressionKind::Not,
        DUCKDB_V2_EXPRESSION_TYPE_CONJUNCTION_AND => ExpressionKind::And,
        DUCKDB_V2_EXPRESSION_TYPE_CONJUNCTION_OR => ExpressionKind::Or,
        DUCKDB_V2_EXPRESSION_TYPE_COMPARE_EQUAL => ExpressionKind::Compare(Op::Eq),
        DUCKDB_V2_EXPRESSION_TYPE_COMPARE_NOTEQUAL => ExpressionKind::Compare(Op::NotEq),
        DUCKDB_V2_EXPRESSION_TYPE_COMPARE_LESSTHAN => ExpressionKind::Compare(Op::Lt),
        DUCKDB_V2_EXPRESSION_TYPE_COMPARE_LESSTHANOREQUALTO => ExpressionKind::Compare(Op::LtEq),
        DUCKDB_V2_EXPRESSION_TYPE_COMPARE_GREATERTHAN => ExpressionKind::Compare(Op::Gt),
        DUCKDB_V2_EXPRESSION_TYPE_COMPARE_GREATERTHANOREQUALTO => ExpressionKind::Compare(Op::GtEq),
        DUCKDB_V2_EXPRESSION_TYPE_COMPARE_BETWEEN => ExpressionKind::Between,
        DUCKDB_V2_EXPRESSION_TYPE_OPERATOR_IS_NULL => ExpressionKind::IsNull,
        DUCKDB_V2_EXPRESSION_TYPE_OPERATOR_IS_NOT_NULL => ExpressionKind::IsNotNull,
        DUCKDB_V2_EXPRESSION_TYPE_COMPARE_IN => ExpressionKind::In,
        DUCKDB_V2_EXPRESSION_TYPE_COMPARE_NOT_IN => ExpressionKind::NotIn,
        DUCKDB_V2_EXPRESSION_TYPE_COMPARE_DISTINCT_FROM => ExpressionKind::DistinctFrom,
        DUCKDB_V2_EXPRESSION_TYPE_COMPARE_NOT_DISTINCT_FROM => ExpressionKind::NotDistinctFrom,
        _ => ExpressionKind::Unknown,
    })
}
