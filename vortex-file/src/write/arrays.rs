//! Adding rows that come as a struct array: still encoded where they can be, and else as batches.

use arrow_schema::{DataType, SchemaRef};
use vortex_array::arrow::Shapes;
use vortex_array::arrow::types::{UUID_EXTENSION, physical_children};
use vortex_array::{Array, DType, Field, Result, Values, ensure, error};

use super::export::{for_each_batch, to_batch};
use super::pipeline::Pipeline;
use super::sink::Sink;
use crate::registry::default_registry;

/// The usual Arrow form of rows of `dtype`.
fn usual_shapes(dtype: &DType) -> Result<Shapes> {
    ensure!(
        dtype.fields().is_some(),
        Invalid,
        "the rows of a file are structs, and not {dtype}"
    );
    Shapes::new(dtype.clone(), None, default_registry())
}

pub fn usual_schema(dtype: &DType) -> Result<SchemaRef> {
    usual_shapes(dtype)?.schema()
}

/// Whether Arrow's type allows only some of the values that its dtype does, or has to be told of them.
fn says_more_than_its_dtype(field: &arrow_schema::Field) -> bool {
    use DataType::*;
    match field.data_type() {
        Dictionary(..) | Union(..) => true,
        FixedSizeBinary(_) => field.extension_type_name() != Some(UUID_EXTENSION),
        other => {
            let mut children = physical_children(other).into_iter();
            children.any(|child| says_more_than_its_dtype(child))
        }
    }
}

/// Whether values of the field `given` are values of the field `stored` too.
fn fits(given: &Field, stored: &Field) -> bool {
    given.name == stored.name
        && given.dtype.kind() == stored.dtype.kind()
        && (stored.dtype.is_nullable() || !given.dtype.is_nullable())
}

impl<S: Sink> Pipeline<S> {
    pub fn push_array(&mut self, array: &Array) -> Result<()> {
        let shapes = usual_shapes(array.dtype())?;
        let (None, Values::Struct(columns)) = array.execute(&mut self.context())?.into_parts()
        else {
            return Err(error!(Invalid, "a row of a file cannot be null"));
        };
        let given = array.dtype().fields().unwrap_or_default();
        let stored = self.dtype().fields().unwrap_or_default();
        let can_keep = given.len() == stored.len()
            && given
                .iter()
                .zip(stored)
                .all(|(given, stored)| fits(given, stored))
            && !self
                .schema()
                .fields()
                .iter()
                .any(|field| says_more_than_its_dtype(field));
        if !can_keep {
            return self.push_through_arrow(&columns, array.len(), &shapes);
        }
        for stripe in self.cut_encoded(&columns, array.len())? {
            self.options().interrupt.check()?;
            self.push_encoded(stripe)?;
        }
        Ok(())
    }

    /// As batches, the columns are matched by name, cast and checked.
    fn push_through_arrow(
        &mut self,
        columns: &[Array],
        rows: usize,
        shapes: &Shapes,
    ) -> Result<()> {
        // Columns that do not match are an error even without rows.
        self.push(&to_batch(columns, 0..0, shapes, &mut self.context())?, 0)?;
        let window = self.options().sizes.stripe_rows;
        for_each_batch(columns, rows, window, shapes, &self.context(), |batch| {
            self.options().interrupt.check()?;
            self.push(&batch, 0)
        })
    }
}
