use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::compute::SortOptions;
use datafusion::arrow::datatypes::{Fields, Schema, SchemaRef};
use datafusion::catalog::Session;
use datafusion::common::{GetExt, Result, Statistics, not_impl_err, plan_datafusion_err, plan_err};
use datafusion::datasource::file_format::file_compression_type::FileCompressionType;
use datafusion::datasource::file_format::{FileFormat, FileFormatFactory};
use datafusion::datasource::physical_plan::{
    FileScanConfig, FileScanConfigBuilder, FileSinkConfig, FileSource,
};
use datafusion::datasource::sink::DataSinkExec;
use datafusion::datasource::source::DataSourceExec;
use datafusion::datasource::table_schema::TableSchema;
use datafusion::logical_expr::dml::InsertOp;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{LexOrdering, LexRequirement, PhysicalSortExpr};
use datafusion::physical_plan::ExecutionPlan;
use futures::{StreamExt, TryStreamExt};
use object_store::{ObjectMeta, ObjectStore};
use vortex_file::File;

use crate::footers::{Footers, MOST_FILES};
use crate::options::VortexOptions;
use crate::schema;
use crate::sink::VortexSink;
use crate::source::VortexSource;
use crate::statistics::{self, FileStatistics};

const FILES_OPENED_AT_ONCE: usize = 16;

/// The file format, which is also its own factory. Its one option is `compact`, for writing.
#[derive(Clone, Debug, Default)]
pub struct VortexFormat {
    footers: Arc<Footers>,
    compact: bool,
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
        let mut format = self.clone();
        for (key, value) in options {
            match (
                key.trim_start_matches("format."),
                value.to_lowercase().parse(),
            ) {
                ("compact", Ok(compact)) => format.compact = compact,
                _ => {
                    return plan_err!(
                        "Vortex has one option, compact, which is true or false; found {key} {value}"
                    );
                }
            }
        }
        Ok(Arc::new(format))
    }

    fn default(&self) -> Arc<dyn FileFormat> {
        Arc::new(self.clone())
    }
}

impl VortexFormat {
    /// The format with nothing cached yet.
    pub fn new() -> Self {
        Default::default()
    }

    fn open_all(
        &self,
        store: &Arc<dyn ObjectStore>,
        objects: Vec<ObjectMeta>,
    ) -> futures::stream::BoxStream<'static, Result<File>> {
        let (footers, store) = (self.footers.clone(), store.clone());
        let opening = futures::stream::iter(objects).map(move |object| {
            let (footers, store) = (footers.clone(), store.clone());
            async move { footers.open(&store, &object).await }
        });
        opening.buffered(FILES_OPENED_AT_ONCE).boxed()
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
        let (mut objects, mut fields) = (objects.to_vec(), None::<Fields>);
        objects.sort_by(|left, right| left.location.cmp(&right.location));
        let mut files = self.open_all(store, objects.clone());
        for object in objects {
            let Some(file) = files.try_next().await? else {
                break;
            };
            let own = schema::of_file(&file)?.fields().clone();
            fields = Some(
                schema::merge(fields.as_ref().unwrap_or(&own), &own).map_err(|[known, new]| {
                    let (name, known, new) = (new.name(), known.data_type(), new.data_type());
                    plan_datafusion_err!(
                        "{}: column {name:?} is {new}, but {known} in earlier files",
                        object.location
                    )
                })?,
            );
        }
        Ok(Schema::new(fields.unwrap_or_default()).into())
    }

    async fn infer_stats(
        &self,
        _: &dyn Session,
        store: &Arc<dyn ObjectStore>,
        schema: SchemaRef,
        object: &ObjectMeta,
    ) -> Result<Statistics> {
        let file = self.footers.open(store, object).await?;
        Ok(FileStatistics::new(&file)?.for_table(&schema))
    }

    async fn create_physical_plan(
        &self,
        state: &dyn Session,
        mut config: FileScanConfig,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let Some(mut source) = config.file_source.downcast_ref::<VortexSource>().cloned() else {
            return plan_err!("a Vortex scan needs a Vortex source");
        };
        source.pool = state.runtime_env().memory_pool.clone();
        let objects: Vec<_> = config
            .file_groups
            .iter()
            .flat_map(|group| group.iter())
            .map(|it| it.object_meta.clone())
            .collect();
        if (1..=MOST_FILES).contains(&objects.len()) {
            let store = state.runtime_env().object_store(&config.object_store_url)?;
            let (files, fields): (Vec<_>, _) = (
                self.open_all(&store, objects).try_collect().await?,
                config.file_schema().fields().clone(),
            );
            let files = files
                .iter()
                .map(FileStatistics::new)
                .collect::<Result<Vec<_>>>()?;
            source.narrowings = fields
                .iter()
                .map(|field| statistics::narrowing(&files, field))
                .collect();
            // The engine checks, by their bounds, that files which share a partition follow each other.
            let sorted = fields
                .iter()
                .enumerate()
                .filter(|(_, field)| statistics::is_sorted(&files, field));
            let orderings = sorted.filter_map(|(index, field)| {
                let options = SortOptions {
                    descending: false,
                    nulls_first: false,
                };
                LexOrdering::new([PhysicalSortExpr::new(
                    Arc::new(Column::new(field.name(), index)),
                    options,
                )])
            });
            config
                .output_ordering
                .extend(orderings.filter(|_| VortexOptions::of(state.config_options()).sortedness));
        }
        Ok(DataSourceExec::from_data_source(
            FileScanConfigBuilder::from(config)
                .with_source(Arc::new(source))
                .build(),
        ))
    }

    async fn create_writer_physical_plan(
        &self,
        input: Arc<dyn ExecutionPlan>,
        _: &dyn Session,
        config: FileSinkConfig,
        order: Option<LexRequirement>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        if config.insert_op != InsertOp::Append {
            return not_impl_err!("Vortex tables can be appended to, but not overwritten");
        }
        Ok(Arc::new(DataSinkExec::new(
            input,
            Arc::new(VortexSink {
                config,
                compact: self.compact,
            }),
            order,
        )))
    }

    fn file_source(&self, schema: TableSchema) -> Arc<dyn FileSource> {
        Arc::new(VortexSource::new(schema, self.footers.clone()))
    }
}
