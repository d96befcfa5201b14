//! The function by which a worker narrows and widens.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{Result, ScalarValue, exec_err, plan_err};
use datafusion::logical_expr::sort_properties::{ExprProperties, SortProperties};
use datafusion::logical_expr::{
    ColumnarValue, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use prost::Message;
use vortex_array::Context;

use crate::util::{engine_error, external_error};
use crate::wire::{RESIZE_FUNCTION, ResizingMessage};

#[derive(Debug, PartialEq, Eq, Hash)]
struct Resize(Signature);

pub(super) fn function() -> Arc<ScalarUDF> {
    Arc::new(Resize(Signature::any(2, Volatility::Immutable)).into())
}

impl ScalarUDFImpl for Resize {
    fn name(&self) -> &str {
        RESIZE_FUNCTION
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        plan_err!("{RESIZE_FUNCTION} is only for plans that were sent, which name its type")
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let [
            input,
            ColumnarValue::Scalar(ScalarValue::Binary(Some(bytes))),
        ] = &call.args[..]
        else {
            return exec_err!("{RESIZE_FUNCTION} takes a column and its bounds");
        };
        let message = ResizingMessage::decode(&bytes[..]).map_err(external_error)?;
        let narrowing = message.narrowing.narrowing()?;
        let input = input.to_array(call.number_rows)?;
        let cx = &mut Context::default();
        let resized = if message.is_widening {
            narrowing.widen(&input, cx)
        } else {
            narrowing.narrow(&input, cx)
        };
        Ok(ColumnarValue::Array(resized.map_err(engine_error)?))
    }

    fn output_ordering(&self, inputs: &[ExprProperties]) -> Result<SortProperties> {
        let order = inputs.first().map(|input| input.sort_properties);
        Ok(order.unwrap_or_default())
    }

    fn preserves_lex_ordering(&self, _: &[ExprProperties]) -> Result<bool> {
        Ok(true)
    }
}
