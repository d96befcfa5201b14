//! From batches of new rows to finished files, which a change can then commit.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use vortex_array::Result;

use super::compatibility::{Confinement, IncompatibleColumns};
use super::partitioner::Partitioner;
use super::router::Router;
use super::series::FileStarter;
use super::staging::{Description, Staging};

/// What a look at the table has settled for its new rows.
#[derive(Clone, Debug)]
pub struct Terms {
    pub schema: SchemaRef,
    pub partition_by: Vec<String>,
    /// The columns that the files leave to their folders.
    pub unstored: Vec<String>,
    pub metadata: BTreeMap<String, String>,
    /// The columns that the table has an index for.
    pub indexed: Vec<String>,
    pub incompatible: IncompatibleColumns,
    /// If the folder is a partition of a table, what its path says of its rows.
    pub outer_partition: Vec<(String, Option<String>)>,
}

/// Checks rows against the terms, and passes them on to their files.
pub struct Intake {
    pub router: Router,
    incompatible: IncompatibleColumns,
    confinement: Confinement,
    /// No rows, but the last batch's dictionaries.
    pub no_rows: RecordBatch,
    pub rows: usize,
}

impl Intake {
    pub fn new(staging: &Arc<Staging>, terms: &Terms) -> Result<Self> {
        let schema = &terms.schema;
        let description = Description {
            indexed: terms.indexed.clone(),
            schema: schema.clone(),
            metadata: terms.metadata.clone(),
            replaces: Vec::new(),
        };
        let partitioner = Partitioner::new(schema, &terms.partition_by)?;
        let starter = FileStarter::new(staging, description, &terms.unstored)?;
        let outer_partition = terms.outer_partition.clone();
        Ok(Self {
            router: Router::new(partitioner, starter)?,
            incompatible: terms.incompatible.clone(),
            confinement: Confinement::new(outer_partition, schema, staging.session())?,
            no_rows: RecordBatch::new_empty(schema.clone()),
            rows: 0,
        })
    }

    /// `held_bytes` is as for [`vortex_file::Writer::write_slice`].
    pub fn write(&mut self, batch: &RecordBatch, held_bytes: usize) -> Result<()> {
        self.incompatible.check(batch)?;
        self.confinement.check(batch)?;
        self.router.write(batch, held_bytes)?;
        self.rows += batch.num_rows();
        if self.rows == 0 {
            self.no_rows = batch.clone();
        }
        Ok(())
    }
}
