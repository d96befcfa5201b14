//! Vortex as one of DataFusion's file formats: for `COPY`, and for a `ListingTable` of the user's own.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::Session;
use datafusion::common::{GetExt, Result, Statistics, not_impl_err, plan_err};
use datafusion::datasource::file_format::file_compression_type::FileCompressionType;
use datafusion::datasource::file_format::{FileFormat, FileFormatFactory};
use datafusion::datasource::physical_plan::{FileScanConfig, FileSinkConfig, FileSource};
use datafusion::datasource::table_schema::TableSchema;
use datafusion::logical_expr::dml::InsertOp;
use datafusion::physical_expr::LexRequirement;
use datafusion::physical_plan::ExecutionPlan;
use object_store::{ObjectMeta, ObjectStore};

use crate::files::{self, engine_schema};
use crate::sink::VortexSink;
use crate::source::VortexSource;
use crate::statistics::Footers;

/// The file format, which is also its own factory. Its options, `compact` and `index`, are for writing.
///
/// In a `ListingTable` it merges and reads files as a dataset does, but DataFusion finds them and their partitions. A
/// [`VortexTable`](crate::VortexTable) leaves that to the dataset too.
///
/// ```
/// use std::sync::Arc;
///
/// use datafusion::datasource::listing::ListingOptions;
/// use datafusion::prelude::SessionContext;
/// use vortex_datafusion::VortexFormat;
///
/// # #[tokio::main]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let folder = tempfile::tempdir()?;
/// # use vortex_file::{arrow_array, arrow_schema};
/// # let batch = arrow_array::record_batch!(("delay", Int64, [4, 75]))?;
/// # vortex_file::write(folder.path().join("0.vortex"), batch.schema(), [batch])?;
/// # let folder = folder.path().display().to_string();
/// let ctx = SessionContext::new();
/// let options = ListingOptions::new(Arc::new(VortexFormat::new()));
/// ctx.register_listing_table("trips", &folder, options, None, None).await?;
/// assert_eq!(ctx.sql("SELECT * FROM trips WHERE delay > 60").await?.count().await?, 1);
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug, Default)]
pub struct VortexFormat {
    compact: bool,
    index: Vec<String>,
}

impl GetExt for VortexFormat {
    fn get_ext(&self) -> String {
        "vortex".into()
    }
}

impl FileFormatFactory for VortexFormat {
    fn create(
        &self,
        _: &dyn Session,
        options: &HashMap<String, String>,
    ) -> Result<Arc<dyn FileFormat>> {
        Ok(Arc::new(self.with_options(options)?))
    }

    fn default(&self) -> Arc<dyn FileFormat> {
        Arc::new(self.clone())
    }
}

impl VortexFormat {
    /// The format with its default options.
    pub fn new() -> Self {
        Default::default()
    }

    pub(crate) fn sink(&self, config: FileSinkConfig, is_insert: bool) -> VortexSink {
        VortexSink {
            config,
            compact: self.compact,
            index: self.index.clone(),
            is_insert,
        }
    }

    /// With the `OPTIONS` of a statement.
    pub(crate) fn with_options(&self, options: &HashMap<String, String>) -> Result<Self> {
        let mut format = self.clone();
        for (key, value) in options {
            let name = key.trim_start_matches("format.");
            match value.to_lowercase().parse() {
                Ok(compact) if name == "compact" => format.compact = compact,
                _ if name == "index" => {
                    format.index = value.split(',').map(|name| name.trim().into()).collect();
                }
                _ => {
                    return plan_err!(
                        "Vortex has two options: compact, which is true or false, and index, which names \
                         columns; found {key} {value}"
                    );
                }
            }
        }
        Ok(format)
    }
}

#[async_trait]
impl FileFormat for VortexFormat {
    fn get_ext(&self) -> String {
        GetExt::get_ext(self)
    }

    fn get_ext_with_compression(&self, compression: &FileCompressionType) -> Result<String> {
        if compression.is_compressed() {
            plan_err!("Vortex files are compressed already")
        } else {
            Ok(GetExt::get_ext(self))
        }
    }

    fn compression_type(&self) -> Option<FileCompressionType> {
        None
    }

    async fn infer_schema(
        &self,
        _: &dyn Session,
        store: &Arc<dyn ObjectStore>,
        objects: &[ObjectMeta],
    ) -> Result<SchemaRef> {
        // Listings come in any order, and the order of the columns must not.
        let mut objects = objects.to_vec();
        objects.sort_by(|left, right| left.location.cmp(&right.location));
        engine_schema(&files::merge_objects(store, objects).await?)
    }

    async fn infer_stats(
        &self,
        _: &dyn Session,
        store: &Arc<dyn ObjectStore>,
        schema: SchemaRef,
        object: &ObjectMeta,
    ) -> Result<Statistics> {
        let part = object.clone().into();
        let dataset = files::dataset_of_parts(store, &schema.clone().into(), vec![part]).await?;
        let columns = (0..schema.fields().len()).collect();
        let footers = Footers::read(&dataset, schema, columns).await?;
        Ok(footers.statistics_of(0))
    }

    async fn create_physical_plan(
        &self,
        state: &dyn Session,
        config: FileScanConfig,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let store = state.runtime_env().object_store(&config.object_store_url)?;
        let schema = config.file_source.table_schema();
        let parts = config.file_groups.iter().flat_map(|group| group.iter());
        let dataset = files::dataset_of_parts(&store, schema, parts.cloned().collect()).await?;
        let columns = (0..schema.file_schema().fields().len()).collect();
        let footers = Footers::read(&dataset, schema.table_schema().clone(), columns).await?;
        VortexSource::plan(state, config, &footers)
    }

    async fn create_writer_physical_plan(
        &self,
        input: Arc<dyn ExecutionPlan>,
        _: &dyn Session,
        config: FileSinkConfig,
        order: Option<LexRequirement>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        // A `ListingTable` names no URL of its own. It lists its files by itself, and so cannot follow their removal.
        let is_insert = config.original_url.is_empty();
        if config.insert_op != InsertOp::Append {
            return not_impl_err!("a listing table can be appended to, but not overwritten");
        }
        self.sink(config, is_insert).into_plan(input, order)
    }

    fn file_source(&self, schema: TableSchema) -> Arc<dyn FileSource> {
        Arc::new(VortexSource::new(schema))
    }
}
