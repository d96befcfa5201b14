//! The folder `_vtx/`, through which changes become visible all at once. `docs/changes.md` describes the protocol.
//!
//! A change is announced, writes files that carry its id, and commits by creating the next numbered record. Then it
//! deletes the files that it removed, and last its announcement. So a journal without announcements has nothing to say
//! to a reader.

mod access;
mod entries;
mod reading;

pub use access::Journal;
pub use entries::{Announcement, JournalListing, RECORDS_KEPT, Record, StoredFile};
pub use reading::committed_files;
