//! Narrowing and widening as an expression.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{DataType, FieldRef, Schema};
use datafusion::common::Result;
use datafusion::logical_expr::ColumnarValue;
use datafusion::logical_expr::sort_properties::ExprProperties;
use datafusion::physical_expr::PhysicalExpr;
use vortex_array::Context;

use crate::kernels::Narrowing;

#[derive(Debug, Eq, Hash)]
#[allow(
    clippy::derived_hash_with_manual_eq,
    reason = "the derive cannot compare the input"
)]
pub struct Resized {
    input: Arc<dyn PhysicalExpr>,
    narrowing: Narrowing,
    /// The field that widening restores. Without it, this narrows.
    wide: Option<FieldRef>,
}

impl PartialEq for Resized {
    fn eq(&self, other: &Self) -> bool {
        self.input.eq(&other.input)
            && (&self.narrowing, &self.wide) == (&other.narrowing, &other.wide)
    }
}

impl Resized {
    /// Narrowing what has just been widened does nothing.
    pub fn narrow(input: Arc<dyn PhysicalExpr>, narrowing: Narrowing) -> Arc<dyn PhysicalExpr> {
        match input
            .downcast_ref::<Self>()
            .filter(|it| it.wide.is_some() && it.narrowing == narrowing)
        {
            Some(widened) => widened.input.clone(),
            None => Arc::new(Self {
                input,
                narrowing,
                wide: None,
            }),
        }
    }

    pub fn widen(
        input: Arc<dyn PhysicalExpr>,
        narrowing: Narrowing,
        wide: FieldRef,
    ) -> Arc<dyn PhysicalExpr> {
        Arc::new(Self {
            input,
            narrowing,
            wide: Some(wide),
        })
    }

    /// The bounds of the result.
    pub fn bounds(&self) -> Option<Narrowing> {
        match self.wide {
            Some(_) => Some(self.narrowing.clone()),
            None => Narrowing::integers(
                &self.narrowing.narrow_type(),
                0,
                self.narrowing.span().into(),
            ),
        }
    }
}

impl fmt::Display for Resized {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}({})",
            if self.wide.is_some() {
                "widen"
            } else {
                "narrow"
            },
            self.input
        )
    }
}

impl PhysicalExpr for Resized {
    fn return_field(&self, schema: &Schema) -> Result<FieldRef> {
        let narrow = || {
            datafusion::arrow::datatypes::Field::new("", self.narrowing.narrow_type(), true).into()
        };
        let field = Arc::unwrap_or_clone(self.wide.clone().unwrap_or_else(narrow));
        Ok(field.with_nullable(self.input.nullable(schema)?).into())
    }

    fn data_type(&self, _: &Schema) -> Result<DataType> {
        Ok(if self.wide.is_some() {
            self.narrowing.wide_type().clone()
        } else {
            self.narrowing.narrow_type()
        })
    }

    fn evaluate(&self, batch: &RecordBatch) -> Result<ColumnarValue> {
        let (input, cx) = (
            self.input.evaluate(batch)?.into_array(batch.num_rows())?,
            &mut Context::default(),
        );
        let resized = if self.wide.is_some() {
            self.narrowing.widen(&input, cx)
        } else {
            self.narrowing.narrow(&input, cx)
        };
        resized
            .map(ColumnarValue::Array)
            .map_err(crate::engine_error)
    }

    fn children(&self) -> Vec<&Arc<dyn PhysicalExpr>> {
        vec![&self.input]
    }

    fn with_new_children(
        self: Arc<Self>,
        mut children: Vec<Arc<dyn PhysicalExpr>>,
    ) -> Result<Arc<dyn PhysicalExpr>> {
        Ok(Arc::new(Self {
            input: children.remove(0),
            narrowing: self.narrowing.clone(),
            wide: self.wide.clone(),
        }))
    }

    fn get_properties(&self, children: &[ExprProperties]) -> Result<ExprProperties> {
        Ok(ExprProperties::new_unknown()
            .with_order(children[0].sort_properties)
            .with_preserves_lex_ordering(true))
    }

    fn fmt_sql(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
