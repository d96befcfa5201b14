//! Encoding and decoding by a codebook as an expression.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Schema};
use datafusion::common::Result;
use datafusion::logical_expr::ColumnarValue;
use datafusion::physical_expr::PhysicalExpr;

use crate::kernels::{Codebook, Narrowing};
use crate::util::EngineExpr;

#[derive(Clone, Debug)]
pub struct Coded {
    pub input: EngineExpr,
    pub codebook: Arc<Codebook>,
    /// The field to which it decodes. Without one, it encodes.
    pub decoded: Option<FieldRef>,
}

impl Coded {
    /// The bounds of the result, if it is codes.
    pub fn bounds(&self) -> Option<Narrowing> {
        let greatest = self.codebook.most_codes().saturating_sub(1);
        let of_codes = Narrowing::integers(&DataType::UInt32, 0, greatest.into());
        of_codes.filter(|_| self.decoded.is_none())
    }
}

impl PartialEq for Coded {
    fn eq(&self, other: &Self) -> bool {
        self.input.eq(&other.input)
            && Arc::ptr_eq(&self.codebook, &other.codebook)
            && self.decoded == other.decoded
    }
}

impl Eq for Coded {}

impl Hash for Coded {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.input.hash(state);
    }
}

impl fmt::Display for Coded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.decoded {
            None => write!(f, "to_code({})", self.input),
            Some(_) => write!(f, "from_code({})", self.input),
        }
    }
}

impl PhysicalExpr for Coded {
    fn return_field(&self, schema: &Schema) -> Result<FieldRef> {
        let field = match &self.decoded {
            None => Field::new("", DataType::UInt32, true),
            Some(decoded) => Field::clone(decoded),
        };
        Ok(field.with_nullable(self.input.nullable(schema)?).into())
    }

    fn evaluate(&self, batch: &RecordBatch) -> Result<ColumnarValue> {
        let input = self.input.evaluate(batch)?.into_array(batch.num_rows())?;
        Ok(ColumnarValue::Array(match self.decoded {
            None => self.codebook.encode(&input)?,
            Some(_) => self.codebook.decode(&input)?,
        }))
    }

    fn children(&self) -> Vec<&EngineExpr> {
        vec![&self.input]
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<EngineExpr>) -> Result<EngineExpr> {
        Ok(Arc::new(Self {
            input: children.remove(0),
            ..Self::clone(&self)
        }))
    }

    fn fmt_sql(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
