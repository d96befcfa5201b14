//! Arrow in and out.
//!
//! Every Arrow type is stored under a core dtype. What the dtype does not say, such as the width of offsets or a
//! field's metadata, an [`Importer`] writes down as *hints*, from which [`Shapes`] restores the Arrow type.
//! [`conform`] brings Arrow data from one type to another where no value changes.

mod categories;
mod conform;
mod describe;
mod distinct;
mod dtypes;
mod export;
mod hints;
mod import;
mod importer;
mod logical;
mod metadata;
mod precedence;
mod repeats;
mod shape;
mod unchecked;

use std::sync::Arc;

use arrow_array::ArrayRef;
pub use conform::{Conform, conform};
pub use importer::Importer;
pub use logical::{is_months, logical_dtype};
pub use metadata::merge_field_metadata;
pub use shape::{Shape, Shapes, StringForm};
use vortex_buffer::Result;

use crate::array::Array;
use crate::context::Context;
use crate::registry::Registry;

impl Array {
    /// The values of an Arrow array, as a nullable type. Nothing is copied where the layouts agree.
    pub fn from_arrow(array: &dyn arrow_array::Array, cx: &mut Context) -> Result<Self> {
        let field = arrow_schema::Field::new("", array.data_type().clone(), true);
        let mut importer = import::FieldImporter::new(&Arc::new(field), &Registry::empty(), 0)?;
        cx.as_one_call(|cx| importer.import(array, None, cx))
    }

    /// Decodes to the usual Arrow type for the dtype, in which strings are views. A [`Shape`] gives other types.
    pub fn to_arrow(&self, cx: &mut Context) -> Result<ArrayRef> {
        Shape::of("", self.dtype()).export(self, cx)
    }
}
