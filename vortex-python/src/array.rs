//! The native half of `vtx.Array`. `python/vtx/_array.py` makes arrays of all operands first.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_pyarrow::PyArrowType;
use arrow_schema::{Field, Schema};
use pyo3::exceptions::PyValueError;
use pyo3::marker::Ungil;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use vortex_file::array::arrow::{Importer, Shape, Shapes, logical_dtype};
use vortex_file::array::compute::{Arithmetic, Comparison, Operand, Side};
use vortex_file::array::encodings::Wrapper;
use vortex_file::array::{self, Context, Registry, Value, ensure, error};
use vortex_file::{Compressor, Result, Scannable, WriteOptions};

use crate::errors::raised;
use crate::file::File;
use crate::storage::{Storage, Target};
use crate::{arrow, interrupt};

/// Encoded values, and the Arrow type that they go back to.
#[pyclass(frozen, module = "vtx._native")]
pub struct Array {
    values: array::Array,
    shape: Shape,
}

/// A value that takes the type of the array beside it.
#[derive(FromPyObject)]
enum Untyped<'py> {
    Bool(bool),
    Int(i128),
    Float(f64),
    Text(String),
    Bytes(Bound<'py, PyBytes>),
}

impl From<Untyped<'_>> for Value {
    fn from(value: Untyped<'_>) -> Self {
        match value {
            Untyped::Bool(bit) => bit.into(),
            Untyped::Int(integer) => integer.into(),
            Untyped::Float(float) => float.into(),
            Untyped::Text(text) => text.into(),
            Untyped::Bytes(bytes) => bytes.as_bytes().into(),
        }
    }
}

/// Does `work` without the GIL. As in pyarrow, an array may be as large as memory allows.
fn run<T: Send>(
    py: Python<'_>,
    work: impl FnOnce(&mut Context) -> Result<T> + Ungil + Send,
) -> PyResult<T> {
    py.detach(|| work(&mut Context::new(None, usize::MAX)))
        .map_err(raised)
}

fn unknown(name: &str) -> PyErr {
    PyValueError::new_err(format!("there is no operation {name:?}"))
}

/// In the usual Arrow type for the dtype.
impl From<array::Array> for Array {
    fn from(values: array::Array) -> Self {
        let shape = Shape::of("", values.dtype());
        Self { values, shape }
    }
}

impl Array {
    /// Values as they are stored for `shape`.
    fn stored(mut values: array::Array, shape: Shape) -> Result<Self> {
        // Durations are stored as integers, and need their unit to compute.
        let logical = logical_dtype(values.dtype(), shape.field().data_type());
        if logical.temporal().is_some() && logical != *values.dtype() {
            values = Wrapper::of(logical, values)?;
        }
        Ok(Self { values, shape })
    }

    fn import(schema: Schema, batches: &[RecordBatch], cx: &mut Context) -> Result<Self> {
        let mut importer = Importer::new(&schema.into(), &Registry::default())?;
        let Some([field]) = importer.dtype().fields() else {
            return Err(error!(Invalid, "an array is one column"));
        };
        let dtype = field.dtype.clone();
        let mut chunks = Vec::with_capacity(batches.len());
        for batch in batches {
            chunks.extend(importer.import(batch, cx)?);
        }
        let hints = Some(importer.hints()?.into());
        let shapes = Shapes::new(importer.dtype().clone(), hints, Arc::default())?;
        let values = array::Array::chunked(dtype, chunks)?;
        Self::stored(values, shapes.column(0)?.clone())
    }

    /// Other values of the same type.
    fn with(&self, values: array::Array) -> Self {
        let shape = self.shape.clone();
        Self { values, shape }
    }

    fn schema(&self) -> Schema {
        let field = Field::clone(self.shape.field());
        Schema::new([Arc::new(field.with_name("value").with_nullable(true))])
    }
}

#[pymethods]
impl Array {
    /// From batches of one column.
    #[new]
    fn new(
        py: Python<'_>,
        schema: PyArrowType<Schema>,
        batches: Vec<Bound<'_, PyAny>>,
    ) -> PyResult<Self> {
        let batches: Vec<_> = batches.iter().map(arrow::batch).collect::<PyResult<_>>()?;
        run(py, |cx| Self::import(schema.0, &batches, cx))
    }

    #[staticmethod]
    fn concat(py: Python<'_>, arrays: Vec<PyRef<'_, Self>>) -> PyResult<Self> {
        let arrays: Vec<_> = arrays.iter().map(|array| array.values.clone()).collect();
        run(py, |cx| Ok(array::Array::concat(&arrays, cx)?.into()))
    }

    /// The columns of a file that are at `positions`, as a struct that is still encoded.
    #[staticmethod]
    fn read(py: Python<'_>, file: &File, positions: Vec<usize>) -> PyResult<Self> {
        let file = &file.0;
        interrupt::run(py, || {
            let columns = file.shapes().schema()?.fields().len();
            let mut shapes = Vec::with_capacity(positions.len());
            for position in positions {
                ensure!(position < columns, Invalid, "there is no column {position}");
                shapes.push(file.shapes().column(position)?.clone());
            }
            let names = shapes.iter().map(|shape| shape.field().name().clone());
            let values = interrupt::interruptible(file.scan())
                .columns(names)
                .into_array()?;
            let shape = Shape::structure("", shapes);
            Ok(Self { values, shape })
        })
    }

    /// Writes a struct without nulls as a file of `schema`.
    fn write(
        &self,
        py: Python<'_>,
        target: Bound<'_, PyAny>,
        storage: &Storage,
        schema: PyArrowType<Schema>,
    ) -> PyResult<()> {
        let target = Target::of(target)?;
        let options = WriteOptions {
            session: storage.session(),
            interrupt: interrupt::for_writes(),
            ..WriteOptions::default()
        };
        interrupt::run(py, || {
            let mut writer = target.create(options, schema.0.into())?;
            writer.write_array(&self.values)?;
            writer.finish()?;
            Ok(())
        })
    }

    /// A struct that has this as its only field.
    fn as_table(&self, name: &str) -> PyResult<Self> {
        let values = array::Array::from_fields([(name, self.values.clone())]).map_err(raised)?;
        let shape = Shape::structure("", vec![self.shape.renamed(name)]);
        Ok(Self { values, shape })
    }

    #[getter]
    fn rows(&self) -> usize {
        self.values.len()
    }

    #[getter]
    fn nbytes(&self) -> usize {
        self.values.nbytes()
    }

    #[getter(schema)]
    fn python_schema(&self) -> PyArrowType<Schema> {
        PyArrowType(self.schema())
    }

    fn tree(&self) -> String {
        self.values.tree()
    }

    fn text(&self, py: Python<'_>) -> String {
        py.detach(|| self.values.to_string())
    }

    fn to_arrow(&self, py: Python<'_>) -> PyResult<PyArrowType<RecordBatch>> {
        run(py, |cx| {
            let column = self.shape.export(&self.values, cx)?;
            let batch = RecordBatch::try_new(self.schema().into(), vec![column])?;
            Ok(PyArrowType(batch))
        })
    }

    /// The same values in the Arrow type of `other`, if they have its dtype.
    fn shaped_like(&self, other: &Self) -> Option<Self> {
        let fits = self.values.dtype().kind() == other.values.dtype().kind();
        fits.then(|| other.with(self.values.clone()))
    }

    /// `value` in each of `rows` rows, in this array's type if that can hold it.
    fn constant(&self, py: Python<'_>, value: Option<Untyped<'_>>, rows: usize) -> PyResult<Self> {
        let operand = Operand::Untyped(value.into());
        run(py, |cx| {
            Ok(operand.into_array(self.values.dtype(), rows, cx)?.into())
        })
    }

    /// The first row, `rows` times.
    fn repeat(&self, py: Python<'_>, rows: usize) -> PyResult<Self> {
        run(py, |cx| {
            let value = self.values.value(0, cx)?;
            let dtype = self.values.dtype().clone();
            Ok(self.with(array::Array::constant(dtype, value, rows)?))
        })
    }

    fn compress(&self, py: Python<'_>, compact: bool) -> PyResult<Self> {
        let compressor = if compact {
            Compressor::compact()
        } else {
            Compressor::default()
        };
        run(py, |cx| {
            Ok(self.with(compressor.compress_in_chunks(&self.values, cx)?))
        })
    }

    fn slice(&self, start: usize, stop: usize) -> PyResult<Self> {
        Ok(self.with(self.values.slice(start..stop).map_err(raised)?))
    }

    fn take(&self, py: Python<'_>, indices: &Self) -> PyResult<Self> {
        run(py, |cx| {
            Ok(self.with(self.values.take_by(&indices.values, cx)?))
        })
    }

    fn filter(&self, py: Python<'_>, keep: &Self) -> PyResult<Self> {
        run(py, |cx| {
            Ok(self.with(self.values.filter_by(&keep.values, cx)?))
        })
    }

    fn field(&self, py: Python<'_>, index: usize) -> PyResult<Self> {
        run(py, |cx| match self.shape.child(index) {
            Some(shape) => Self::stored(self.values.field(index, cx)?, shape),
            None => Err(error!(Invalid, "there is no field {index}")),
        })
    }

    fn null_count(&self, py: Python<'_>) -> PyResult<usize> {
        run(py, |cx| self.values.null_count(cx))
    }

    fn is_valid(&self, py: Python<'_>) -> PyResult<Self> {
        run(py, |cx| Ok(self.values.is_valid(cx)?.into()))
    }

    fn equals(&self, py: Python<'_>, other: &Self) -> PyResult<bool> {
        run(py, |cx| self.values.equals(&other.values, cx))
    }

    fn compare(&self, py: Python<'_>, operator: &str, other: &Self) -> PyResult<Self> {
        let comparison = match operator {
            "==" => Comparison::Equal,
            "!=" => Comparison::NotEqual,
            "<" => Comparison::Less,
            "<=" => Comparison::LessOrEqual,
            ">" => Comparison::Greater,
            ">=" => Comparison::GreaterOrEqual,
            _ => return Err(unknown(operator)),
        };
        run(py, |cx| {
            Ok(self.values.compare(comparison, &other.values, cx)?.into())
        })
    }

    fn arithmetic(&self, py: Python<'_>, operator: &str, other: &Self) -> PyResult<Self> {
        let operation = match operator {
            "+" => Arithmetic::Add,
            "-" => Arithmetic::Subtract,
            "*" => Arithmetic::Multiply,
            "/" => Arithmetic::Divide,
            _ => return Err(unknown(operator)),
        };
        run(py, |cx| {
            Ok(self.values.arithmetic(operation, &other.values, cx)?.into())
        })
    }

    fn and_(&self, py: Python<'_>, other: &Self) -> PyResult<Self> {
        run(py, |cx| Ok(self.values.and(&other.values, cx)?.into()))
    }

    fn or_(&self, py: Python<'_>, other: &Self) -> PyResult<Self> {
        run(py, |cx| Ok(self.values.or(&other.values, cx)?.into()))
    }

    fn not_(&self, py: Python<'_>) -> PyResult<Self> {
        run(py, |cx| Ok(self.values.not(cx)?.into()))
    }

    /// To the type of `other`.
    fn cast_like(&self, py: Python<'_>, other: &Self) -> PyResult<Self> {
        run(py, |cx| {
            Ok(other.with(self.values.cast(other.values.dtype(), cx)?))
        })
    }

    fn fill_null(&self, py: Python<'_>, fill: &Self) -> PyResult<Self> {
        run(py, |cx| Ok(self.values.fill_null(&fill.values, cx)?.into()))
    }

    fn if_else(&self, py: Python<'_>, then: &Self, otherwise: &Self) -> PyResult<Self> {
        run(py, |cx| {
            Ok(self
                .values
                .if_else(&then.values, &otherwise.values, cx)?
                .into())
        })
    }

    fn search_sorted(&self, py: Python<'_>, values: &Self, side: &str) -> PyResult<Self> {
        let side = match side {
            "left" => Side::Left,
            "right" => Side::Right,
            _ => {
                let message = format!("side must be 'left' or 'right', not {side:?}");
                return Err(PyValueError::new_err(message));
            }
        };
        run(py, |cx| {
            Ok(self
                .values
                .search_sorted_each(&values.values, side, cx)?
                .into())
        })
    }
}
