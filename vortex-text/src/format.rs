//! The kinds of text file, and what a file's name says about it.

use std::path::Path;

/// The syntax of a text file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TextFormat {
    /// Cells between commas, or between another delimiter that the file shows.
    #[default]
    Csv,
    /// The same, with tabs as the usual delimiter.
    Tsv,
    /// One object a line.
    JsonLines,
    /// One array of objects. In reading, the content decides between this and [`Self::JsonLines`].
    Json,
}

impl TextFormat {
    /// The format that the extension of `path` names, in any letter case, and perhaps before `.gz` or `.zst`.
    pub fn of_path(path: &Path) -> Option<Self> {
        let plain = match Compression::of_path(path) {
            Compression::None => path,
            Compression::Gzip | Compression::Zstd => Path::new(path.file_stem()?),
        };
        Self::of_extension(&lowercase_extension(plain))
    }

    /// The format with this extension, such as `csv` or `ndjson`.
    pub fn of_extension(extension: &str) -> Option<Self> {
        match extension {
            "csv" => Some(Self::Csv),
            "tsv" | "tab" => Some(Self::Tsv),
            "jsonl" | "ndjson" => Some(Self::JsonLines),
            "json" => Some(Self::Json),
            _ => None,
        }
    }

    pub(crate) fn is_json(self) -> bool {
        matches!(self, Self::JsonLines | Self::Json)
    }
}

/// How a text file is compressed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Compression {
    /// Not at all.
    #[default]
    None,
    /// `.gz`
    Gzip,
    /// `.zst`
    Zstd,
}

impl Compression {
    /// The compression that the extension of `path` names.
    pub fn of_path(path: &Path) -> Self {
        match lowercase_extension(path).as_str() {
            "gz" | "gzip" => Self::Gzip,
            "zst" | "zstd" => Self::Zstd,
            _ => Self::None,
        }
    }
}

fn lowercase_extension(path: &Path) -> String {
    let extension = path.extension().unwrap_or_default();
    extension.to_string_lossy().to_lowercase()
}
