//! Where a file's bytes come from.

mod bytes;
mod local;
mod version;

pub use self::bytes::{ByteSource, Cost};
pub use local::{DescriptorSource, PathSource};
pub use version::Version;
