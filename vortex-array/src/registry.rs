use foldhash::HashMap;
use vortex_buffer::Result;

use crate::{Array, Stored, encodings};

/// Builds an array from a stored node, checking all that it can without reading the buffers.
pub type Load = fn(&Stored<'_>) -> Result<Array>;

/// The encodings that can be read, by id.
#[derive(Clone, Debug)]
pub struct Registry {
    encodings: HashMap<String, Load>,
}

impl Default for Registry {
    /// The plain and structural encodings of this crate. The compressed ones register themselves on top.
    fn default() -> Self {
        let mut registry = Self { encodings: HashMap::default() };
        encodings::register(&mut registry);
        registry
    }
}

impl Registry {
    /// Makes nodes with this id readable.
    pub fn register_encoding(&mut self, id: impl Into<String>, load: Load) {
        self.encodings.insert(id.into(), load);
    }

    pub(crate) fn encoding(&self, id: &str) -> Option<Load> {
        self.encodings.get(id).copied()
    }
}
