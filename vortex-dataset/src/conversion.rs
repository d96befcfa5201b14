//! Reading a file's column as the table's type for it, by way of Arrow. No value changes, or it is an error.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_buffer::i256;
use arrow_schema::{DataType, Field, FieldRef, Schema};
use vortex_array::arrow::types::{is_bytes, value_type};
use vortex_array::arrow::{Conform, Importer, Shape, conform};
use vortex_array::{Array, Context, DType, Registry, Result, Value};
use vortex_expr::Bounds;
use vortex_file::Conversion;

/// The values of `array`, which has the field `from`, as an array of the table's column `to`.
pub fn import_as(
    array: &ArrayRef,
    from: &Field,
    to: &FieldRef,
    registry: &Registry,
    cx: &mut Context,
) -> Result<Array> {
    let conformed = conform(array, from, to, Conform::Lenient)?;
    let schema = Arc::new(Schema::new([to.clone()]));
    let batch = RecordBatch::try_new(schema.clone(), vec![conformed])?;
    Ok(Importer::new(&schema, registry)?
        .import(&batch, cx)?
        .remove(0))
}

pub struct ByArrow {
    pub stored: Shape,
    pub stored_dtype: DType,
    pub target: FieldRef,
    pub registry: Arc<Registry>,
}

impl ByArrow {
    /// One value in the table's type.
    pub fn convert_value(&self, value: &Value) -> Result<Value> {
        let cx = &mut Context::default();
        let array = Array::constant(self.stored_dtype.clone(), value.clone(), 1)?;
        self.convert(&array, cx)?.value(0, cx)
    }

    /// Numbers and times that keep their values keep their order too.
    pub fn keeps_order(&self) -> bool {
        let stored = self.stored.field().data_type();
        let target = self.target.data_type();
        stored.is_numeric() && target.is_numeric() || stored.is_temporal() && target.is_temporal()
    }
}

/// Whether both count from the same origin, each in a unit of its own.
fn differ_only_in_unit(stored: &DataType, target: &DataType) -> bool {
    use DataType::*;
    match (stored, target) {
        (Timestamp(_, stored_zone), Timestamp(_, zone)) => stored_zone.is_some() == zone.is_some(),
        (Date32 | Date64, Date32 | Date64 | Timestamp(_, None))
        | (Time32(_) | Time64(_), Time32(_) | Time64(_))
        | (Duration(_), Duration(_)) => true,
        _ => stored.is_integer() && target.is_numeric() && !target.is_floating(),
    }
}

impl Conversion for ByArrow {
    fn convert(&self, array: &Array, cx: &mut Context) -> Result<Array> {
        let exported = self.stored.export(array, cx)?;
        import_as(
            &exported,
            self.stored.field(),
            &self.target,
            &self.registry,
            cx,
        )
    }

    fn convert_bounds(&self, stored: Bounds) -> Bounds {
        if !self.keeps_order() {
            return Bounds {
                rows: stored.rows,
                ..Bounds::default()
            };
        }
        let convert = |bound: Option<Value>| self.convert_value(&bound?).ok();
        let had_floats = self.stored.field().data_type().is_floating();
        Bounds {
            rows: stored.rows,
            min: convert(stored.min),
            max: convert(stored.max),
            nulls: stored.nulls,
            nans: if had_floats { stored.nans } else { Some(0) },
        }
    }

    fn factor(&self) -> Option<i128> {
        let field = self.stored.field();
        let stored = value_type(field.data_type());
        let target = value_type(self.target.data_type());
        if stored.is_string() && target.is_string() || is_bytes(stored) && is_bytes(target) {
            // An extension type, such as that of UUIDs, may be parsed from other bytes.
            let extension = self.target.extension_type_name();
            return (extension.is_none() || extension == field.extension_type_name()).then_some(1);
        }
        if !differ_only_in_unit(stored, target) {
            return None;
        }
        // If the table's unit is the coarser one, this fails.
        let one = Value::from_key(&self.stored_dtype, i256::ONE);
        let factor = self.convert_value(&one).ok()?.key()?.to_i128()?;
        (factor > 0).then_some(factor)
    }
}
