//! The plain and structural encodings. Each file reads in the same order: construction, stored form, decoding.

mod bool;
mod chunked;
mod constant;
mod decimal;
mod decoded;
mod dict;
mod indices;
mod list;
mod masked;
mod nested;
mod patched;
mod plain;
mod positions;
mod primitive;
mod run_end;
mod select;
mod sequence;
mod shredded;
mod varbin;
mod variant;
mod variant_bytes;
mod wrapper;

pub use chunked::Chunked;
pub use constant::Constant;
pub use decimal::{Decimal, check_digits};
pub use dict::Dict;
pub use indices::bounds_at;
pub use list::{List, ListView};
pub(crate) use masked::Masked;
pub use nested::{FixedList, Struct};
pub use patched::{Patched, PatchesMessage};
pub use plain::plain;
pub use primitive::Primitive;
pub(crate) use run_end::RunEnd;
pub(crate) use select::Select;
pub use varbin::VarBin;
pub use wrapper::Wrapper;

pub use self::bool::Bool;
use crate::array::stored::Load;

/// The loader of each of these encodings that files may hold, by id.
pub(crate) const LOADERS: &[(&str, Load)] = &[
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
    ("vortex.masked", Masked::load),
    ("vortex.dict", Dict::load),
    ("vortex.runend", RunEnd::load),
    ("vortex.sparse", Patched::load_sparse),
    ("vortex.sequence", sequence::Sequence::load),
];
