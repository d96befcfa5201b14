//! From a column's encoded arrays to DuckDB's vectors.
//!
//! Numbers are decoded straight into the vectors. A constant becomes a constant vector. All else goes through Arrow,
//! where DuckDB points at our strings and keeps a dictionary as one.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, DictionaryArray, StructArray, downcast_integer_array};
use arrow_schema::{DataType, Field, FieldRef, TimeUnit};
use vortex_dataset::Dataset;
use vortex_file::array::arrow::Shape;
use vortex_file::array::{self, Array, Executed, Target, error};
use vortex_file::{Result, Scannable};

use crate::api::{Context, Importer, NamedType, NumberType, Value, Vector};
use crate::numbers::Numbers;
use crate::types::{all_files_share_note, convert, importable, imported_columns, noted_type};

/// A first column, which `read_vortex` hides. DuckDB asks for the first column when it needs only the number of rows,
/// and this one takes no reading.
pub const PLACEHOLDER_COLUMN: &str = "__vortex_placeholder";

/// DuckDB converts a whole dictionary anew for each vector of 2,048 rows. With more values, that saves too little.
const MOST_DICTIONARY_VALUES: usize = 1024;

/// A column of the table, as DuckDB sees it.
pub struct BoundColumn {
    pub declared: NamedType,
    /// Whether DuckDB sees it in another type than it is stored in.
    pub is_cast: bool,
    shape: Shape,
    /// The field in which DuckDB takes what `shape` gives.
    importable: FieldRef,
    /// Its type, if DuckDB holds the very numbers that are stored.
    numbers: Option<NumberType>,
}

impl BoundColumn {
    /// One for each column of `dataset`.
    pub fn all_of(dataset: &Dataset, context: &Context) -> Result<Vec<Arc<Self>>> {
        // With the placeholder among them, DuckDB renames a stored column that has its name.
        let mut fields = vec![Field::new(PLACEHOLDER_COLUMN, DataType::UInt8, true).into()];
        let mut shapes = Vec::new();
        for column in 0..dataset.schema()?.fields().len() {
            let shape = dataset.shapes().column(column)?.simplest();
            fields.push(importable(shape.field()));
            shapes.push(shape);
        }
        let imported = imported_columns(fields, context)?.into_iter().skip(1);
        let mut columns = Vec::new();
        for (shape, declared) in shapes.into_iter().zip(imported) {
            columns.push(Arc::new(Self::new(shape, declared, dataset, context)?));
        }
        Ok(columns)
    }

    fn new(
        shape: Shape,
        mut declared: NamedType,
        dataset: &Dataset,
        context: &Context,
    ) -> Result<Self> {
        let field = shape.field();
        let importable = importable(field);
        let mut is_cast = importable.data_type() != field.data_type();
        if let Some(noted) = noted_type(field, &declared.logical_type, context)?
            && all_files_share_note(field, dataset)?
        {
            declared.logical_type = noted;
            is_cast = true;
        }
        let mut numbers = None;
        if !is_cast && has_same_numbers_in_duckdb(field.data_type()) {
            numbers = NumberType::of(&declared.logical_type)?;
        }
        Ok(Self {
            declared,
            is_cast,
            shape,
            importable,
            numbers,
        })
    }

    /// The name and the type that it has in the files.
    pub fn field(&self) -> &FieldRef {
        self.shape.field()
    }

    /// Whether it has no children, and its Arrow type alone says what it is in DuckDB.
    fn is_plain(&self) -> bool {
        let field = self.field();
        !self.is_cast && !field.data_type().is_nested() && field.extension_type_name().is_none()
    }

    fn to_arrow(&self, array: &Array, cx: &mut array::Context) -> Result<ArrayRef> {
        convert(self.shape.export(array, cx)?, self.importable.data_type())
    }

    /// [`BoundColumn::to_arrow`], but a small dictionary of strings stays one.
    fn to_arrow_keeping_dictionary(
        &self,
        array: &Array,
        cx: &mut array::Context,
    ) -> Result<ArrayRef> {
        let is_strings = matches!(
            self.field().data_type(),
            DataType::Utf8View | DataType::BinaryView
        );
        if !(is_strings && self.is_plain()) {
            return self.to_arrow(array, cx);
        }
        match array.execute_until(Target::Dictionary, cx)? {
            Executed::Dictionary { codes, values }
                if values.len() <= MOST_DICTIONARY_VALUES.min(array.len()) =>
            {
                let values = self.to_arrow(&values, cx)?;
                let codes = codes.to_arrow(cx)?;
                let codes = codes.as_ref();
                // This checks the codes, which DuckDB does not.
                downcast_integer_array!(
                    codes => Ok(Arc::new(DictionaryArray::try_new(codes.clone(), values)?)),
                    other => Err(error!(Corrupt, "a dictionary has codes of {other}")),
                )
            }
            Executed::Canonical(decoded) => self.to_arrow(&decoded.into(), cx),
            _ => self.to_arrow(array, cx),
        }
    }
}

/// DuckDB counts other dates and times in other units.
fn has_same_numbers_in_duckdb(data_type: &DataType) -> bool {
    use DataType::*;
    match data_type {
        Date32
        | Timestamp(_, None)
        | Timestamp(TimeUnit::Microsecond | TimeUnit::Nanosecond, _) => true,
        other => other.is_numeric(),
    }
}

/// Gives one thread's batches of a column to DuckDB, a vector at a time.
pub struct ColumnFeed {
    column: Arc<BoundColumn>,
    batch: LoadedBatch,
    /// It is replaced when a batch comes in another Arrow type: plain, or as a dictionary.
    importer: Option<TypedImporter>,
}

struct TypedImporter {
    field: FieldRef,
    importer: Importer,
}

enum LoadedBatch {
    None,
    Constant(Value),
    Numbers(Numbers),
    /// The importer has it.
    Imported,
}

impl ColumnFeed {
    pub fn new(column: Arc<BoundColumn>) -> Self {
        Self {
            column,
            batch: LoadedBatch::None,
            importer: None,
        }
    }

    pub fn name(&self) -> &str {
        self.column.field().name()
    }

    /// Starts on a batch, which will go into vectors of `vector_rows` rows. The last one must be used up.
    pub fn load(&mut self, array: Array, vector_rows: usize, context: &Context) -> Result<()> {
        let cx = &mut array::Context::default();
        self.batch = if array.is_stored_as_constant() && self.column.is_plain() {
            let one_row = self.column.to_arrow(&array.slice(0..1)?, cx)?;
            let mut chunk = self.import(one_row, vector_rows, context)?.next_chunk()?;
            LoadedBatch::Constant(chunk.vector(0)?.value(0)?)
        } else if self.column.numbers.is_some() {
            LoadedBatch::Numbers(Numbers::new(array)?)
        } else {
            let rows = self.column.to_arrow_keeping_dictionary(&array, cx)?;
            self.import(rows, vector_rows, context)?;
            LoadedBatch::Imported
        };
        Ok(())
    }

    /// Starts an importer on `rows`.
    fn import(
        &mut self,
        rows: ArrayRef,
        vector_rows: usize,
        context: &Context,
    ) -> Result<&mut Importer> {
        let data_type = rows.data_type();
        let typed = match self.importer.take() {
            Some(last) if last.field.data_type() == data_type => last,
            _ => {
                let field = Field::clone(&self.column.importable).with_data_type(data_type.clone());
                let field = Arc::new(field.with_nullable(true));
                let importer = Importer::new(vec![field.clone()], vector_rows, context)?;
                TypedImporter { field, importer }
            }
        };
        let TypedImporter { field, importer } = self.importer.insert(typed);
        importer.start(&StructArray::try_new(
            [field.clone()].into(),
            vec![rows],
            None,
        )?)?;
        Ok(importer)
    }

    /// Puts the batch's next `rows` into `vector`.
    pub fn fill(
        &mut self,
        rows: Range<usize>,
        vector: &mut Vector<'_>,
        context: &Context,
    ) -> Result<()> {
        match (&mut self.batch, &self.column.numbers, &mut self.importer) {
            (LoadedBatch::Constant(value), ..) => vector.set_constant(value, rows.len()),
            (LoadedBatch::Numbers(numbers), Some(number_type), _) => {
                numbers.fill(rows, number_type, vector)
            }
            (LoadedBatch::Imported, _, Some(TypedImporter { importer, .. })) => {
                vector.set_from(&importer.next_chunk()?.vector(0)?, context)
            }
            _ => Err(error!(Invalid, "no batch is loaded")),
        }
    }
}
