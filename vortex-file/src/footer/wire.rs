//! The constants and the fixed parts that reading and writing a footer share.

use std::collections::BTreeMap;

use vortex_layout::ColumnFacts;

pub const MAGIC: &[u8; 4] = b"VTXF";
pub const FORMAT_VERSION: u16 = 1;
/// The version of what we add to the format.
pub const ADDITIONS_VERSION: u32 = 1;
/// A file ends with the format's version, the postscript's length and the magic.
pub const END_BYTES: usize = 8;

/// The names of our additions, among the postscript's metadata.
pub const CHECKSUMS_KEY: &str = "vtx.checksums";
pub const ARROW_KEY: &str = "vtx.arrow";
pub const EXTRAS_KEY: &str = "vtx.extras";

/// Says that a file is ours without the help of any offset, which might be what is damaged.
const MARKER: u128 = 0x6b1d_93c4_e07a_52f8_3dc6_a98e_14b7_f025;
/// A marker with this many wrong bits still counts, so that damage does not make our file pass for another writer's.
const MOST_WRONG_MARKER_BITS: u32 = 16;

#[derive(prost::Message)]
pub struct Extras {
    #[prost(btree_map = "string, string", tag = "1")]
    pub metadata: BTreeMap<String, String>,
    #[prost(message, repeated, tag = "2")]
    pub columns: Vec<ColumnFacts>,
}

/// The last bytes of the postscript in our own files.
pub struct Trailer {
    /// Where the footer's first part starts.
    pub footer_start: u64,
    pub version: u32,
    /// See [`footer_checksum`].
    pub checksum: u32,
}

impl Trailer {
    pub const BYTES: usize = 32;
    const VERSION_AT: usize = 8;
    const CHECKSUM_AT: usize = 12;
    const MARKER_AT: usize = 16;

    /// The trailer, if these bytes have its marker.
    pub fn parse(bytes: &[u8; Self::BYTES]) -> Option<Self> {
        use bytemuck::pod_read_unaligned as read;
        let wrong_bits = read::<u128>(&bytes[Self::MARKER_AT..]) ^ MARKER;
        (wrong_bits.count_ones() <= MOST_WRONG_MARKER_BITS).then(|| Self {
            footer_start: read(&bytes[..Self::VERSION_AT]),
            version: read(&bytes[Self::VERSION_AT..Self::CHECKSUM_AT]),
            checksum: read(&bytes[Self::CHECKSUM_AT..Self::MARKER_AT]),
        })
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        out.extend(self.footer_start.to_le_bytes());
        out.extend(self.version.to_le_bytes());
        out.extend(self.checksum.to_le_bytes());
        out.extend(MARKER.to_le_bytes());
    }

    /// Where the checksum is in `footer`, which runs to the end of the file.
    pub fn checksum_place(footer: &[u8]) -> std::ops::Range<usize> {
        let start = footer.len() - END_BYTES - Self::BYTES;
        start + Self::CHECKSUM_AT..start + Self::MARKER_AT
    }
}

/// The checksum of the bytes from the start of the footer to the end of the file, apart from its own.
pub fn footer_checksum(footer: &[u8]) -> u32 {
    let own = Trailer::checksum_place(footer);
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&footer[..own.start]);
    hasher.update(&footer[own.end..]);
    hasher.finalize()
}
