//! The encodings and extension types that a reader or a writer knows.

use foldhash::HashMap;
use vortex_buffer::Result;

use crate::array::encodings;
use crate::array::stored::{ListedEncoding, Load, Loaders};
use crate::dtype::DType;

/// Accepts or refuses an extension type's storage and metadata.
pub type CheckExtension = fn(&DType, &[u8]) -> Result<()>;

/// The encodings that can be read and the extension types that are known, by id.
///
/// ```
/// use vortex_array::serde::Loaders;
/// use vortex_array::{Array, Context, Registry, Value};
///
/// let cx = &mut Context::default();
/// let array = Array::from_values(vec![7u8, 8]);
/// let mut ids = Vec::new();
/// let mut bytes = Vec::<u8>::new();
/// array.serialize(cx)?.write(&mut ids, |part| Ok(bytes.extend(part)))?;
/// assert_eq!(ids, ["vortex.primitive"]);
///
/// // An encoding of your own would be added with `register_encoding`.
/// let registry = Registry::default();
/// let back = Loaders::new(ids, &registry).deserialize(&bytes.into(), array.dtype(), 2)?;
/// assert_eq!(back.value(1, cx)?, Value::Int(8));
/// # Ok::<(), vortex_array::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Registry {
    encodings: HashMap<String, Load>,
    extensions: HashMap<String, CheckExtension>,
}

impl Default for Registry {
    /// The plain and structural encodings of this crate. The compressed ones register themselves on top.
    fn default() -> Self {
        let mut registry = Self::empty();
        for &(id, load) in encodings::LOADERS {
            registry.register_encoding(id, load);
        }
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
}

impl Loaders {
    /// Looks up each id. An unknown one is an error only when a node uses it.
    pub fn new<'a>(ids: impl IntoIterator<Item = &'a str>, registry: &Registry) -> Self {
        let look_up = |id: &str| ListedEncoding {
            id: id.to_owned(),
            load: registry.encodings.get(id).copied(),
        };
        Self(ids.into_iter().map(look_up).collect())
    }
}
