//! Structs, fixed-size lists, and the nodes that only give their child another type.

use vortex_buffer::{Result, Selection, Valid, ensure, error};

use crate::filter::ValuePredicate;
use crate::{
    Array, Context, DType, Encoding, Form, Frame, Kind, Step, Stored, ValiditySlot, Values, Wire,
};

/// A child for each field.
#[derive(Clone, Debug)]
pub struct Struct;

impl Struct {
    /// `len` structs or variants with these fields.
    pub fn of(dtype: DType, len: usize, fields: Vec<Array>) -> Result<Array> {
        let agrees = |(declared, field): (&crate::Field, &Array)| {
            field.len() == len && field.dtype().kind() == declared.dtype.kind()
        };
        let fits = matches!(dtype.form(), Form::Struct(all) if all.len() == fields.len() && all.iter().zip(&fields).all(agrees));
        ensure!(
            fits,
            Invalid,
            "these fields do not make {len} rows of {dtype}"
        );
        Ok(Array::new(Self, dtype, len, fields))
    }

    pub(super) fn load(node: &Stored<'_>) -> Result<Array> {
        let declared = node
            .dtype
            .fields()
            .ok_or_else(|| node.fault("cannot hold that type"))?;
        let has_validity = node.child_count() == declared.len() + 1 && node.dtype.is_nullable();
        let first = usize::from(has_validity);
        node.check(
            node.child_count() == first + declared.len(),
            "has a wrong number of children",
        )?;
        let fields = declared
            .iter()
            .zip(first..)
            .map(|(field, index)| node.child(index, field.dtype.clone(), node.len));
        let array = Array::new(
            Self,
            node.dtype.clone(),
            node.len,
            fields.collect::<Result<_>>()?,
        );
        if has_validity {
            array.masked(node.child(0, DType::BOOL, node.len)?)
        } else {
            Ok(array)
        }
    }
}

impl Encoding for Struct {
    fn id(&self) -> &'static str {
        "vortex.struct"
    }

    fn wire(&self, array: &Array, _: &mut Context) -> Result<Option<Wire>> {
        let wire = Wire {
            validity: ValiditySlot::First,
            ..Wire::of(array)
        };
        Ok(Some(if *array.dtype().kind() == Kind::Variant {
            super::variant::as_parquet(wire)
        } else {
            wire
        }))
    }

    fn execute(&self, frame: &mut Frame<'_>) -> Result<Step> {
        frame
            .out
            .append_fields(frame.array.children(), frame.rows, frame.cx)
            .map(|()| Step::Done)
    }
}

/// The only child holds the elements of all rows.
#[derive(Clone, Debug)]
pub struct FixedList {
    size: usize,
}

impl FixedList {
    /// `len` lists of the size that `dtype` gives.
    pub fn of(dtype: DType, len: usize, elements: Array) -> Result<Array> {
        match dtype.form() {
            Form::FixedList(element, size)
                if len.checked_mul(size) == Some(elements.len())
                    && element.kind() == elements.dtype().kind() =>
            {
                Ok(Array::new(Self { size }, dtype, len, vec![elements]))
            }
            _ => Err(error!(
                Invalid,
                "{elements:?} do not make {len} rows of {dtype}"
            )),
        }
    }

    pub(super) fn load(node: &Stored<'_>) -> Result<Array> {
        let Kind::FixedList(element, size) = node.dtype.kind() else {
            return Err(node.fault("cannot hold that type"));
        };
        let elements = node.child(
            0,
            DType::clone(element),
            node.len.saturating_mul(*size as usize),
        )?;
        node.with_validity(1, Self::of(node.dtype.clone(), node.len, elements)?)
    }
}

impl Encoding for FixedList {
    fn id(&self) -> &'static str {
        "vortex.fixed_size_list"
    }

    fn wire(&self, array: &Array, _: &mut Context) -> Result<Option<Wire>> {
        Ok(Some(Wire::of(array).validity_last()))
    }

    fn execute(&self, frame: &mut Frame<'_>) -> Result<Step> {
        let (elements, rows, size) = (frame.array.child(0), frame.rows.selection(), self.size);
        let elements = match rows.as_range() {
            Some(rows) => elements.slice(rows.start * size..rows.end * size)?,
            None => elements.join_ranges(
                rows.iter().map(|row| row * size..(row + 1) * size),
                frame.cx,
            )?,
        };
        frame.finish(None, Values::FixedList(elements))
    }
}

/// An extension array around its storage, or a map around its list of entries.
#[derive(Clone, Debug)]
pub struct Wrapper {
    is_map: bool,
}

impl Wrapper {
    /// `inner` as `dtype`, which must wrap its type.
    pub fn of(dtype: DType, inner: Array) -> Result<Array> {
        let wraps = dtype
            .wrapped()
            .is_some_and(|wrapped| wrapped.kind() == inner.dtype().kind());
        ensure!(wraps, Invalid, "{dtype} does not wrap {}", inner.dtype());
        Ok(Array::new(
            Self {
                is_map: matches!(dtype.kind(), Kind::Map { .. }),
            },
            dtype,
            inner.len(),
            vec![inner],
        ))
    }

    /// `inner` in as many wrappers as make it a `dtype`, apart from nullability.
    pub(crate) fn up_to(dtype: &DType, inner: &Array) -> Result<Array> {
        match dtype
            .wrapped()
            .filter(|_| dtype.kind() != inner.dtype().kind())
        {
            Some(wrapped) => Self::of(
                dtype.with_nullable(inner.dtype().is_nullable()),
                Self::up_to(&wrapped, inner)?,
            ),
            None => Ok(inner.clone()),
        }
    }

    pub(super) fn load(node: &Stored<'_>) -> Result<Array> {
        let wrapped = node
            .dtype
            .wrapped()
            .ok_or_else(|| node.fault("cannot hold that type"))?;
        Self::of(node.dtype.clone(), node.child(0, wrapped, node.len)?)
    }
}

impl Encoding for Wrapper {
    fn id(&self) -> &'static str {
        if self.is_map {
            "vortex.map"
        } else {
            "vortex.ext"
        }
    }

    fn wire(&self, array: &Array, cx: &mut Context) -> Result<Option<Wire>> {
        let mut wire = Wire::of(array);
        // The format allows a map no other child.
        if self.is_map && array.child(0).wire(cx)?.id != "vortex.listview" {
            wire.children = vec![super::ListView::plain(&array.child(0).execute(cx)?, cx)?];
        }
        Ok(Some(wire))
    }

    fn execute(&self, frame: &mut Frame<'_>) -> Result<Step> {
        Ok(Step::Become(
            frame.array.child(0).clone(),
            frame.rows.clone(),
        ))
    }

    fn read(
        &self,
        array: &Array,
        rows: Selection<'_>,
        out: &mut [u8],
        cx: &mut Context,
    ) -> Result<Valid> {
        array.child(0).read(rows, out, cx)
    }

    fn matches(
        &self,
        array: &Array,
        test: &ValuePredicate,
        cx: &mut Context,
    ) -> Result<Option<Array>> {
        array.child(0).matches(test, cx).map(Some)
    }
}
