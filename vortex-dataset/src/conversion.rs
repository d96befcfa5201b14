//! Reading a file's column as the table's type for it, by way of Arrow. No value changes, or it is an error.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{Field, FieldRef, Schema};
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
}
