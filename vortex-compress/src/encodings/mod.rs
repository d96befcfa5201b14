//! The compressed encodings. Each file reads in the same order: construction, stored form, decoding.

mod alp;
mod alp_rd;
mod bitpacked;
mod datetime;
mod decimal;
mod delta;
mod frame;
mod nullability;
mod paged;
mod pco;
mod rle;
mod spread;
mod tokens;
mod widen;
mod zigzag;
mod zstd;

pub use alp::Alp;
pub use alp_rd::AlpRd;
pub use bitpacked::BitPacked;
pub use datetime::DateTimeParts;
pub use decimal::DecimalParts;
pub use frame::FrameOfReference;
pub use rle::Rle;
pub use tokens::Tokens;
use vortex_array::{Load, Registry};
pub use zigzag::ZigZag;

pub(crate) use self::datetime::SECONDS_PER_DAY;
pub(crate) use self::pco::{PcoSettings, compress as compress_pco};
pub(crate) use self::zstd::{ZstdAttempt, ZstdSettings};

pub(crate) fn register(registry: &mut Registry) {
    let loaders: [(&str, Load); _] = [
        ("fastlanes.bitpacked", BitPacked::load),
        ("fastlanes.for", FrameOfReference::load),
        ("fastlanes.rle", Rle::load),
        ("fastlanes.delta", delta::load),
        ("vortex.zigzag", ZigZag::load),
        ("vortex.widen", widen::load),
        ("vortex.alp", Alp::load),
        ("vortex.alprd", AlpRd::load),
        ("vortex.datetimeparts", DateTimeParts::load),
        ("vortex.decimal_byte_parts", DecimalParts::load),
        ("vortex.decimal_byte_parts.v2", DecimalParts::load_wide),
        ("vortex.fsst", Tokens::load_fsst),
        ("vortex.onpair", Tokens::load_onpair),
        ("vortex.pco", pco::load),
        ("vortex.zstd", zstd::load),
    ];
    for (id, load) in loaders {
        registry.register_encoding(id, load);
    }
}
