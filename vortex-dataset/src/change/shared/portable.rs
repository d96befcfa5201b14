//! A shared write as bytes.

use std::collections::BTreeMap;
use std::path::PathBuf;

use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::StreamWriter;
use arrow_schema::{Schema, SchemaRef};
use serde::{Deserialize, Serialize};
use vortex_array::{Result, error};

use super::SharedWrite;
use crate::change::compatibility::IncompatibleColumns;
use crate::change::intake::Terms;
use crate::change::write::WriteMode;

#[derive(Serialize, Deserialize)]
struct Message {
    id: String,
    folder: PathBuf,
    journal_root: PathBuf,
    mode: WriteMode,
    has_declared_schema: bool,
    schema: Vec<u8>,
    partition_by: Vec<String>,
    unstored: Vec<String>,
    metadata: BTreeMap<String, String>,
    indexed: Vec<String>,
    /// As a schema.
    incompatible: Vec<u8>,
    outer_partition: Vec<(String, Option<String>)>,
}

/// As an Arrow stream without rows.
fn schema_to_bytes(schema: &Schema) -> Result<Vec<u8>> {
    Ok(StreamWriter::try_new(Vec::new(), schema)?.into_inner()?)
}

fn schema_from_bytes(bytes: &[u8]) -> Result<SchemaRef> {
    Ok(StreamReader::try_new(bytes, None)?.schema())
}

impl SharedWrite {
    /// For the way to another process, which must find the folder under the same name. They hold no credentials.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let terms = self.terms.clone();
        let message = Message {
            id: self.id.clone(),
            folder: self.folder.clone(),
            journal_root: self.journal_root.clone(),
            mode: self.mode,
            has_declared_schema: self.has_declared_schema,
            schema: schema_to_bytes(&terms.schema)?,
            partition_by: terms.partition_by,
            unstored: terms.unstored,
            metadata: terms.metadata,
            indexed: terms.indexed,
            incompatible: schema_to_bytes(&Schema::new(terms.incompatible.in_table))?,
            outer_partition: terms.outer_partition,
        };
        serde_json::to_vec(&message).map_err(|cause| error!(Invalid, "{cause}"))
    }

    /// The write that gave these [bytes](SharedWrite::to_bytes).
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let message: Message = serde_json::from_slice(bytes)
            .map_err(|cause| error!(Invalid, "these bytes are no shared write: {cause}"))?;
        let in_table = schema_from_bytes(&message.incompatible)?.fields().to_vec();
        let terms = Terms {
            schema: schema_from_bytes(&message.schema)?,
            partition_by: message.partition_by,
            unstored: message.unstored,
            metadata: message.metadata,
            indexed: message.indexed,
            incompatible: IncompatibleColumns { in_table },
            outer_partition: message.outer_partition,
        };
        Ok(Self {
            id: message.id,
            folder: message.folder,
            journal_root: message.journal_root,
            mode: message.mode,
            has_declared_schema: message.has_declared_schema,
            terms,
        })
    }
}
