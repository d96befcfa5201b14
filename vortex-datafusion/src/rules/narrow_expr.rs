//! Narrowing and widening as an expression.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Schema};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::ColumnarValue;
use datafusion::logical_expr::sort_properties::ExprProperties;
use datafusion::physical_expr::expressions::{Literal, lit};
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};
use datafusion::physical_expr_common::physical_expr::proto_encode::PhysicalExprEncodeCtx;
use datafusion_proto::protobuf::physical_expr_node::ExprType;
use datafusion_proto::protobuf::{PhysicalExprNode, PhysicalScalarUdfNode};
use prost::Message;
use vortex_array::Context;

use crate::kernels::Narrowing;
use crate::util::{EngineExpr, engine_error};
use crate::wire::{NarrowingMessage, RESIZE_FUNCTION, ResizingMessage};

#[derive(Debug, Eq, Hash)]
#[allow(
    clippy::derived_hash_with_manual_eq,
    reason = "the derive cannot compare the input"
)]
pub struct Resized {
    input: EngineExpr,
    narrowing: Narrowing,
    direction: Direction,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Direction {
    Narrow,
    /// Back to this field.
    Widen(FieldRef),
}

impl PartialEq for Resized {
    fn eq(&self, other: &Self) -> bool {
        self.input.eq(&other.input)
            && self.narrowing == other.narrowing
            && self.direction == other.direction
    }
}

impl Resized {
    pub fn narrow(input: EngineExpr, narrowing: Narrowing) -> EngineExpr {
        // Narrowing what has just been widened does nothing.
        if let Some(inner) = input.downcast_ref::<Self>()
            && inner.direction != Direction::Narrow
            && inner.narrowing == narrowing
        {
            return inner.input.clone();
        }
        Arc::new(Self {
            input,
            narrowing,
            direction: Direction::Narrow,
        })
    }

    pub fn widen(input: EngineExpr, narrowing: Narrowing, wide: FieldRef) -> EngineExpr {
        Arc::new(Self {
            input,
            narrowing,
            direction: Direction::Widen(wide),
        })
    }

    /// The bounds of `expr`, if it is one of these, or the call that one has become on its way to a worker.
    pub fn bounds_of(expr: &EngineExpr) -> Option<Narrowing> {
        if let Some(resized) = expr.downcast_ref::<Self>() {
            return resized.bounds();
        }
        let call = expr.downcast_ref::<ScalarFunctionExpr>()?;
        let (RESIZE_FUNCTION, [_, message]) = (call.name(), call.args()) else {
            return None;
        };
        let ScalarValue::Binary(Some(bytes)) = message.downcast_ref::<Literal>()?.value() else {
            return None;
        };
        let message = ResizingMessage::decode(&bytes[..]).ok()?;
        let narrowing = message.narrowing.narrowing().ok()?;
        if message.is_widening {
            return Some(narrowing);
        }
        bounds_when_narrow(&narrowing)
    }

    /// The bounds of the result.
    pub fn bounds(&self) -> Option<Narrowing> {
        match self.direction {
            Direction::Narrow => bounds_when_narrow(&self.narrowing),
            Direction::Widen(_) => Some(self.narrowing.clone()),
        }
    }
}

fn bounds_when_narrow(narrowing: &Narrowing) -> Option<Narrowing> {
    Narrowing::integers(&narrowing.narrow_type(), 0, narrowing.span().into())
}

impl fmt::Display for Resized {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.direction {
            Direction::Narrow => write!(f, "narrow({})", self.input),
            Direction::Widen(_) => write!(f, "widen({})", self.input),
        }
    }
}

impl PhysicalExpr for Resized {
    fn return_field(&self, schema: &Schema) -> Result<FieldRef> {
        let field = match &self.direction {
            Direction::Narrow => Field::new("", self.narrowing.narrow_type(), true),
            Direction::Widen(wide) => Field::clone(wide),
        };
        Ok(field.with_nullable(self.input.nullable(schema)?).into())
    }

    fn data_type(&self, _: &Schema) -> Result<DataType> {
        Ok(match self.direction {
            Direction::Narrow => self.narrowing.narrow_type(),
            Direction::Widen(_) => self.narrowing.wide_type().clone(),
        })
    }

    fn evaluate(&self, batch: &RecordBatch) -> Result<ColumnarValue> {
        let input = self.input.evaluate(batch)?.into_array(batch.num_rows())?;
        let cx = &mut Context::default();
        let resized = match self.direction {
            Direction::Narrow => self.narrowing.narrow(&input, cx),
            Direction::Widen(_) => self.narrowing.widen(&input, cx),
        };
        Ok(ColumnarValue::Array(resized.map_err(engine_error)?))
    }

    fn children(&self) -> Vec<&EngineExpr> {
        vec![&self.input]
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<EngineExpr>) -> Result<EngineExpr> {
        Ok(Arc::new(Self {
            input: children.remove(0),
            narrowing: self.narrowing.clone(),
            direction: self.direction.clone(),
        }))
    }

    /// Both directions keep the order, and keep distinct values distinct.
    fn get_properties(&self, children: &[ExprProperties]) -> Result<ExprProperties> {
        Ok(ExprProperties::new_unknown()
            .with_order(children[0].sort_properties)
            .with_preserves_lex_ordering(true))
    }

    fn fmt_sql(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }

    fn try_to_proto(
        &self,
        encoder: &PhysicalExprEncodeCtx<'_>,
    ) -> Result<Option<PhysicalExprNode>> {
        let message = ResizingMessage {
            narrowing: NarrowingMessage::new(&self.narrowing)?,
            is_widening: self.direction != Direction::Narrow,
        };
        let message = lit(ScalarValue::Binary(Some(message.encode_to_vec())));
        let call = PhysicalScalarUdfNode {
            name: RESIZE_FUNCTION.into(),
            args: encoder.encode_children_expressions([&self.input, &message])?,
            return_type: Some((&self.data_type(&Schema::empty())?).try_into()?),
            nullable: match &self.direction {
                // Only the input's schema could tell.
                Direction::Narrow => true,
                Direction::Widen(wide) => wide.is_nullable(),
            },
            ..Default::default()
        };
        Ok(Some(PhysicalExprNode {
            expr_type: Some(ExprType::ScalarUdf(call)),
            expr_id: None,
        }))
    }
}
