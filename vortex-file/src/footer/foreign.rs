//! Saying what a file is that does not end as a Vortex file does.

use vortex_array::{Error, ErrorKind, error};

use super::wire::MAGIC;

/// This many of a file's first bytes tell its format.
pub const HEAD_BYTES: u64 = 512;

/// A format that is known by the bytes that its files start with.
struct Signature {
    start: &'static [u8],
    name: &'static str,
    remedy: Remedy,
}

/// How a file's rows get into Vortex.
#[derive(Clone, Copy)]
enum Remedy {
    /// `vtx convert` reads it, as this format.
    Convert(&'static str),
    /// `vtx convert` reads it if it holds text, but not if it holds another format.
    ConvertTextOrUnpack,
    Unpack,
    /// Only other tools read it.
    Export,
}

const fn signature(start: &'static [u8], name: &'static str, remedy: Remedy) -> Signature {
    Signature {
        start,
        name,
        remedy,
    }
}

const SIGNATURES: &[Signature] = &[
    signature(b"PAR1", "Parquet", Remedy::Convert("parquet")),
    signature(b"PARE", "encrypted Parquet", Remedy::Export),
    signature(b"ARROW1", "Arrow (Feather)", Remedy::Convert("arrow")),
    signature(
        b"\xff\xff\xff\xff",
        "an Arrow stream",
        Remedy::Convert("arrow"),
    ),
    signature(b"FEA1", "Feather of version 1", Remedy::Export),
    signature(b"\xff\xfe", "UTF-16 text", Remedy::Convert("csv")),
    signature(b"\xfe\xff", "UTF-16 text", Remedy::Convert("csv")),
    signature(b"\x1f\x8b", "gzip", Remedy::ConvertTextOrUnpack),
    signature(b"\x28\xb5\x2f\xfd", "zstd", Remedy::ConvertTextOrUnpack),
    signature(b"BZh", "bzip2", Remedy::Unpack),
    signature(b"\xfd7zXZ\0", "xz", Remedy::Unpack),
    signature(b"\x04\x22\x4d\x18", "LZ4", Remedy::Unpack),
    signature(b"PK\x03\x04", "a ZIP archive or a workbook", Remedy::Export),
    signature(b"ORC", "ORC", Remedy::Export),
    signature(b"Obj\x01", "Avro", Remedy::Export),
    signature(b"\x89HDF", "HDF5", Remedy::Export),
    signature(b"\x93NUMPY", "a NumPy array", Remedy::Export),
    signature(b"SQLite format 3\0", "a SQLite database", Remedy::Export),
];

impl Remedy {
    fn advice(self) -> String {
        let command = |format| format!("`vtx convert --from {format} IN OUT.vortex`");
        match self {
            Self::Convert(format) => format!("convert it with {}", command(format)),
            Self::ConvertTextOrUnpack => format!(
                "decompress it, or if it holds CSV, convert it with {}",
                command("csv")
            ),
            Self::Unpack => "decompress it first".into(),
            Self::Export => "save it as Parquet or CSV, which `vtx convert` reads".into(),
        }
    }
}

/// The kind of text that starts with `head`, if it is text, in any encoding that extends ASCII.
fn text_format(head: &[u8]) -> Option<(&'static str, Remedy)> {
    let is_binary = |byte: &u8| byte.is_ascii_control() && !byte.is_ascii_whitespace();
    if head.iter().any(is_binary) {
        return None;
    }
    let text = head.strip_prefix("\u{feff}".as_bytes()).unwrap_or(head);
    let first_line = text.split(|&byte| byte == b'\n').next()?;
    Some(match text.trim_ascii_start().first() {
        Some(b'{' | b'[') => ("JSON", Remedy::Convert("json")),
        Some(b'<') => ("HTML or XML", Remedy::Export),
        _ if first_line.contains(&b'\t') => ("TSV", Remedy::Convert("tsv")),
        _ => ("CSV or other text", Remedy::Convert("csv")),
    })
}

fn format_of(head: &[u8]) -> Option<(&'static str, Remedy)> {
    // Text goes first, since a heading such as `ORCID` starts with a signature. No such format has only text.
    text_format(head).or_else(|| {
        let mut signatures = SIGNATURES.iter();
        let found = signatures.find(|known| head.starts_with(known.start))?;
        Some((found.name, found.remedy))
    })
}

/// The error for a file that starts with `head`, and lacks the magic at its end.
pub fn not_vortex(head: &[u8]) -> Error {
    let explanation = if head.is_empty() {
        "it is empty".into()
    } else if head.starts_with(MAGIC) || MAGIC.starts_with(head) {
        return error!(
            Corrupt,
            "this starts as a Vortex file, but its end is missing or damaged"
        );
    } else if let Some((name, remedy)) = format_of(head) {
        format!("it seems to be {name}; {}", remedy.advice())
    } else {
        "it neither starts nor ends as one".into()
    };
    // The kind is also that of files that are not Vortex. The macro would call this one corrupt.
    let message = format!("this is not a Vortex file: {explanation}");
    Error::new(ErrorKind::Corrupt, message)
}
