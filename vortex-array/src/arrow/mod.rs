//! Arrow in and out.
//!
//! Every Arrow type is stored under a core dtype. What the dtype does not say, such as the width of offsets or a
//! field's metadata, an [`Importer`] writes down as *hints*, from which [`Shapes`] restores the Arrow type.

mod distinct;
mod export;
mod hints;
mod import;
mod shape;

use std::sync::Arc;

use arrow_array::ArrayRef;
pub use import::Importer;
pub use shape::{Shape, Shapes, StringForm};

use crate::{Array, Context, Registry, Result};

impl Array {
    /// The values of an Arrow array, as a nullable type. Nothing is copied where the layouts agree.
    pub fn from_arrow(array: &dyn arrow_array::Array, cx: &mut Context) -> Result<Self> {
        let field = Arc::new(arrow_schema::Field::new(
            "",
            array.data_type().clone(),
            true,
        ));
        import::Node::new(&field, &Registry::empty(), 0)?.import(array, None, cx)
    }

    /// Decodes to the usual Arrow type for the dtype, in which strings are views. A [`Shape`] gives other types.
    pub fn to_arrow(&self, cx: &mut Context) -> Result<ArrayRef> {
        Shape::of("", self.dtype()).export(self, cx)
    }
}
