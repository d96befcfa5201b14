//! Key indexes: from the hash of a value to the few rows that may have it. `docs/format.md` describes the bytes.
//!
//! | Word | Meaning |
//! |---|---|
//! | Part | The index of a few million rows, which is built in memory and stored as one segment |
//! | Granule | A few neighbouring rows. An index names granules, and the scan compares their values |
//! | Entry | A hash, and a granule that has a value with that hash |
//! | Slot | The entries whose hashes start with the same bits. A part has about as many slots as rows |
//! | Fingerprint | The next bits of a hash, which tell the entries of a slot apart |
//! | Field | What is stored of an entry: its fingerprint and its granule |
//! | Page | 256 neighbouring slots. A search reads one for each key |
//! | Frequent key | One that is in so many granules that a scan is quicker. The footer lists it, and the pages do not |

mod build;
mod hashing;
mod key_index;
mod page;
mod shape;
mod slots;

pub use build::{IndexBuilder, StorePart};
pub(crate) use hashing::hash_of_listed;
pub use hashing::{HashedRows, can_index};
pub use key_index::KeyIndex;
pub use shape::IndexShape;
