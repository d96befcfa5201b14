//! Expressions and Arrow: the type of a computed column, and evaluation on a batch.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{DataType, Field, FieldRef, Schema};
use vortex_array::arrow::{Importer, Shape, Shapes};
use vortex_array::{Context, Registry};
use vortex_buffer::Result;

use crate::functions::arrow_type;
use crate::tree::Expr;
use crate::typed::BoundExpr;

impl Expr {
    /// Its value in each row of a batch that is already in memory.
    ///
    /// ```
    /// use arrow_array::{create_array, record_batch};
    /// use vortex_expr::Expr;
    ///
    /// let batch = record_batch!(("city", Utf8, ["Oslo", "Lyon"]))?;
    /// let initials = Expr::parse("lower(city[1])")?.evaluate(&batch)?;
    /// assert_eq!(*initials, *create_array!(Utf8, ["o", "l"]));
    /// # Ok::<(), vortex_array::Error>(())
    /// ```
    pub fn evaluate(&self, batch: &RecordBatch) -> Result<ArrayRef> {
        let mut importer = Importer::new(batch.schema_ref(), &Registry::default())?;
        let bound = BoundExpr::bind(self, &shapes_of(&importer)?.logical_dtype()?)?;
        if let Some(&[column]) = bound.as_field().map(Vec::as_slice) {
            return Ok(batch.column(column).clone());
        }
        let cx = &mut Context::default();
        let columns = importer.import(batch, cx)?;
        let mut field = |path: &[usize]| {
            let mut array = columns[path[0]].clone();
            for &index in &path[1..] {
                array = array.field(index, &mut Context::default())?;
            }
            Ok(array)
        };
        let values = bound.evaluate(batch.num_rows(), &mut field, cx)?;
        bound.shape("")?.export(&values, cx)
    }
}

impl BoundExpr {
    /// The Arrow column of this name that its values are exported as. It is nullable, and its text is no view, since
    /// more programs take that.
    pub fn shape(&self, name: &str) -> Result<Shape> {
        let mut field = Field::new(name, without_views(&arrow_type(self.dtype())), true);
        // An extension around numbers is one that only expressions know, such as that of months.
        if self.dtype().width().is_none() {
            field.set_metadata(Shape::of(name, self.dtype()).field().metadata().clone());
        }
        let importer = Importer::new(&Schema::new(vec![field]).into(), &Registry::default())?;
        shapes_of(&importer)?.column(0).cloned()
    }
}

fn shapes_of(importer: &Importer) -> Result<Shapes> {
    let hints = Some(importer.hints()?.into());
    Shapes::new(importer.dtype().clone(), hints, Arc::default())
}

fn without_views(data_type: &DataType) -> DataType {
    use DataType::*;
    let inner = |field: &FieldRef| -> FieldRef {
        let plain = without_views(field.data_type());
        Field::clone(field).with_data_type(plain).into()
    };
    match data_type {
        Utf8View => Utf8,
        BinaryView => Binary,
        List(element) => List(inner(element)),
        FixedSizeList(element, size) => FixedSizeList(inner(element), *size),
        Map(entry, sorted) => Map(inner(entry), *sorted),
        Struct(fields) => Struct(fields.iter().map(inner).collect()),
        other => other.clone(),
    }
}
