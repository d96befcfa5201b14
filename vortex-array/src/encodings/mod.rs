//! The plain and structural encodings. Each file reads in the same order: construction, stored form, decoding.

mod chunked;
mod constant;
mod decimal;
mod dict;
mod list;
mod masked;
mod nested;
mod patched;
mod positions;
mod primitive;
mod run_end;
mod select;
mod sequence;
mod shredded;
mod varbin;
mod variant;

pub use chunked::Chunked;
pub use constant::Constant;
pub use decimal::{Decimal, check_digits};
pub use dict::Dict;
pub use list::{List, ListView};
use masked::nulls_at;
pub use nested::{FixedList, Struct, Wrapper};
pub use patched::{Patched, PatchesMessage};
use primitive::read_cells;
pub use primitive::{Bool, Primitive};
pub(crate) use run_end::RunEnd;
pub(crate) use select::Select;
pub use varbin::{VarBin, bounds_at};
use vortex_buffer::Result;

use crate::{Array, Canonical, Context, Kind, Load, Registry, Value, Values};

pub(crate) fn register(registry: &mut Registry) {
    let loaders: [(&str, Load); _] = [
        ("vortex.null", constant::load_null),
        ("vortex.bool", Bool::load),
        ("vortex.bytebool", Primitive::load_bytebool),
        ("vortex.primitive", Primitive::load),
        ("vortex.decimal", Decimal::load),
        ("vortex.varbin", VarBin::load),
        ("vortex.varbinview", varbin::VarBinView::load),
        ("vortex.struct", Struct::load),
        ("vortex.list", List::load),
        ("vortex.listview", ListView::load),
        ("vortex.fixed_size_list", FixedList::load),
        ("vortex.map", Wrapper::load),
        ("vortex.ext", Wrapper::load),
        ("vortex.variant", variant::load),
        ("vortex.parquet.variant", variant::load_parquet),
        ("vortex.constant", Constant::load),
        ("vortex.chunked", Chunked::load),
        ("vortex.masked", masked::Masked::load),
        ("vortex.dict", Dict::load),
        ("vortex.runend", RunEnd::load),
        ("vortex.sparse", Patched::load_sparse),
        ("vortex.sequence", sequence::Sequence::load),
    ];
    loaders
        .into_iter()
        .for_each(|(id, load)| registry.register_encoding(id, load));
}

/// Decoded rows in the uncompressed encoding of their type. The children of nested types stay as they are.
pub fn plain(decoded: &Canonical, cx: &mut Context) -> Result<Array> {
    let (dtype, len) = (decoded.dtype().clone(), decoded.len());
    if let Some(wrapped) = dtype.wrapped() {
        return Wrapper::of(dtype, decoded.clone().with_dtype(wrapped)?.into());
    }
    let array = match decoded.values() {
        Values::Null => Array::constant(dtype, Value::Null, len)?,
        Values::Bool(bits) => Bool::of(dtype, bits),
        Values::Fixed(_) if matches!(dtype.kind(), Kind::Decimal { .. }) => {
            return Decimal::of(decoded);
        }
        Values::Fixed(bytes) => Primitive::of(dtype, bytes.clone().into())?,
        Values::Strings(strings) => {
            let (offsets, bytes) = strings.end_to_end(decoded.nulls(), cx)?;
            let bytes =
                bytes.slice_with_length(offsets[0] as usize, (offsets[len] - offsets[0]) as usize);
            let offsets =
                Array::from_values(offsets.iter().map(|offset| offset - offsets[0]).collect());
            VarBin::of(dtype, bytes.into(), offsets)?
        }
        Values::Struct(fields) => Struct::of(dtype, len, fields.clone())?,
        Values::FixedList(elements) => FixedList::of(dtype, len, elements.clone())?,
        Values::List(lists) => {
            let (offsets, elements) = lists.end_to_end(decoded.nulls(), cx)?;
            List::of(dtype, elements, Array::from_values(offsets.to_vec()))?
        }
    };
    array.with_nulls(decoded.nulls())
}
