//! Arrow IPC: the file format both ways, and the stream format in.

mod dictionaries;
mod message;
mod read;
mod write;

pub use read::open;
pub use write::IpcSink;
