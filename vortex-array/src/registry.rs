use foldhash::HashMap;
use vortex_buffer::Result;

use crate::{Array, DType, Stored, encodings};

/// Builds an array from a stored node, checking all that it can without reading the buffers.
pub type Load = fn(&Stored<'_>) -> Result<Array>;

/// Accepts or refuses an extension type's storage and metadata.
pub type CheckExtension = fn(&DType, &[u8]) -> Result<()>;

/// The encodings that can be read and the extension types that are known, by id.
#[derive(Clone, Debug)]
pub struct Registry {
    encodings: HashMap<String, Load>,
    extensions: HashMap<String, CheckExtension>,
}

impl Default for Registry {
    /// The plain and structural encodings of this crate. The compressed ones register themselves on top.
    fn default() -> Self {
        let mut registry = Self::empty();
        encodings::register(&mut registry);
        registry
    }
}

impl Registry {
    pub(crate) fn empty() -> Self {
        Self {
            encodings: HashMap::default(),
            extensions: HashMap::default(),
        }
    }

    /// Stores Arrow fields of the extension type `id` under an extension dtype of that id, and runs `check` whenever
    /// such a column is written or read. The reference implementation cannot open a file with a dtype that it lacks.
    pub fn register_extension(&mut self, id: impl Into<String>, check: CheckExtension) {
        self.extensions.insert(id.into(), check);
    }

    pub(crate) fn extension(&self, id: &str) -> Option<CheckExtension> {
        self.extensions.get(id).copied()
    }

    /// Makes nodes with this id readable.
    pub fn register_encoding(&mut self, id: impl Into<String>, load: Load) {
        self.encodings.insert(id.into(), load);
    }

    pub(crate) fn encoding(&self, id: &str) -> Option<Load> {
        self.encodings.get(id).copied()
    }
}
