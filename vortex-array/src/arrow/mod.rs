//! Arrow in and out.
//!
//! Every Arrow type is stored under a core dtype. What the dtype does not say, such as the width of offsets or a
//! field's metadata, an [`Importer`] writes down as *hints*, from which [`Shapes`] restores the Arrow type.
//! [`conform`] brings Arrow data from one type to another where no value changes.

mod c_data;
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
mod shapes;
mod simplest;
pub mod types;
mod unchecked;

use arrow_array::ArrayRef;
pub use c_data::{from_c_array, to_c_schema};
pub use conform::{Conform, conform};
pub use dtypes::is_uuid;
pub(crate) use export::check_times;
pub use importer::Importer;
pub use logical::{is_months, logical_dtype};
pub use metadata::merge_field_metadata;
pub use shape::{Shape, StringForm};
pub use shapes::Shapes;
use vortex_buffer::{Result, ensure};

use crate::array::Array;
use crate::context::Context;
use crate::dtype::DType;

impl Array {
    /// The values of an Arrow array, as a nullable type. Nothing is copied where the layouts agree.
    pub fn from_arrow(array: &dyn arrow_array::Array, cx: &mut Context) -> Result<Self> {
        let mut importer = import::FieldImporter::of_type(array.data_type())?;
        cx.as_one_call(|cx| importer.import(array, None, cx))
    }

    /// The values of an Arrow array as `dtype`, which must be stored as Arrow's type is. It may add or drop extensions
    /// and nullability, at any level, and name fields otherwise. No value is converted.
    pub fn from_arrow_as(
        array: &dyn arrow_array::Array,
        dtype: &DType,
        cx: &mut Context,
    ) -> Result<Self> {
        ensure!(
            dtype.is_nullable() || array.logical_null_count() == 0,
            Invalid,
            "a null where the type is {dtype}, which has none"
        );
        let mut importer = import::FieldImporter::of_type(array.data_type())?;
        ensure!(
            importer.retype(dtype),
            Invalid,
            "Arrow's {} is no {dtype}",
            array.data_type()
        );
        cx.as_one_call(|cx| importer.import(array, None, cx))
    }

    /// Decodes to the usual Arrow type for the dtype, in which strings are views. A [`Shape`] gives other types.
    pub fn to_arrow(&self, cx: &mut Context) -> Result<ArrayRef> {
        Shape::of("", self.dtype()).export(self, cx)
    }
}
