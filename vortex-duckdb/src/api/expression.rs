//! Copies of the filters that DuckDB's optimizer shows to a scan.

use libduckdb_sys::v2 as ffi;
pub use libduckdb_sys::v2::DUCKDB_V2_EXPRESSION_TYPE as Operator;
use vortex_file::Result;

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
    Operator(Operator),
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
    Ok(match get!(duckdb_v2_expression_get_type(node))? {
        Operator::DUCKDB_V2_EXPRESSION_TYPE_BOUND_COLUMN_REF => {
            let reference = get!(duckdb_v2_expression_column_ref_get_index(node))?;
            match columns.get(reference as usize) {
                Some(&column) => ExpressionKind::Column(column),
                None => ExpressionKind::Unknown,
            }
        }
        Operator::DUCKDB_V2_EXPRESSION_TYPE_VALUE_CONSTANT => {
            ExpressionKind::Constant(Value(get!(duckdb_v2_expression_constant_get_value(node))?))
        }
        Operator::DUCKDB_V2_EXPRESSION_TYPE_OPERATOR_CAST => {
            match get!(duckdb_v2_expression_cast_get_mode(node))? {
                ffi::DUCKDB_V2_CAST_MODE::DUCKDB_V2_CAST_MODE_NORMAL => ExpressionKind::Cast,
                _ => ExpressionKind::Unknown,
            }
        }
        Operator::DUCKDB_V2_EXPRESSION_TYPE_BOUND_FUNCTION => {
            let name = get!(duckdb_v2_expression_function_get_name(node))?;
            // SAFETY: the node lends it.
            ExpressionKind::Function(unsafe { copy_text(name) })
        }
        operator => ExpressionKind::Operator(operator),
    })
}
