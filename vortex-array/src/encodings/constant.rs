use vortex_buffer::{Mask, Result, Selection, Valid, ensure};

use crate::canonical::fill;
use crate::filter::ValuePredicate;
use crate::{
    Array, Canonical, Context, DType, Encoding, Frame, Kind, Scalar, Step, Stored, Value, Wire,
};

/// One value in every row.
#[derive(Clone, Debug)]
pub struct Constant(Value);

impl Array {
    /// `len` times `value`.
    pub fn constant(dtype: DType, value: Value, len: usize) -> Result<Self> {
        ensure!(value.fits(&dtype), Invalid, "{value:?} is no {dtype}");
        Ok(Self::new(Constant(value), dtype, len, Vec::new()))
    }

    /// `len` times `bit`, not nullable.
    pub fn all(bit: bool, len: usize) -> Self {
        Constant::filler(&DType::BOOL, Value::Bool(bit), len)
    }
}

pub(super) fn load_null(node: &Stored<'_>) -> Result<Array> {
    node.check(*node.dtype.kind() == Kind::Null, "cannot hold that type")?;
    Array::constant(node.dtype.clone(), Value::Null, node.len)
}

impl Constant {
    /// A constant in which null, if the type has none, stands for any value.
    pub(crate) fn filler(dtype: &DType, value: Value, len: usize) -> Array {
        Array::new(Self(value), dtype.clone(), len, Vec::new())
    }

    /// The value.
    pub fn value(&self) -> &Value {
        &self.0
    }

    pub(crate) fn scalar(&self, array: &Array) -> Option<Scalar> {
        (!self.is_filler(array)).then(|| Scalar {
            dtype: array.dtype().clone(),
            value: self.0.clone(),
        })
    }

    fn is_filler(&self, array: &Array) -> bool {
        self.0.is_null() && !array.dtype().is_nullable()
    }

    fn valid(&self, array: &Array) -> Valid {
        (self.0.is_null() && array.dtype().is_nullable()).then_some(Mask::NONE)
    }

    pub(super) fn load(node: &Stored<'_>) -> Result<Array> {
        Ok(Self::filler(
            &node.dtype,
            Value::from_wire(&node.buffer(0)?.whole()?, &node.dtype)?,
            node.len,
        ))
    }
}

impl Encoding for Constant {
    fn id(&self) -> &'static str {
        "vortex.constant"
    }

    fn wire(&self, array: &Array, _: &mut Context) -> Result<Option<Wire>> {
        Ok(match array.dtype().storage_kind() {
            Kind::Null if array.dtype().wrapped().is_none() => Some(Wire {
                id: "vortex.null",
                ..Wire::default()
            }),
            // Some releases reject nested scalars, and a variant's has a form of its own.
            _ if self.is_filler(array) || matches!(self.0, Value::Items(_)) => None,
            _ => Some(Wire::of(array).buffer(self.0.to_wire(array.dtype()).into(), 1)),
        })
    }

    fn execute(&self, frame: &mut Frame<'_>) -> Result<Step> {
        if frame.array.dtype().width().is_some() {
            return frame.append_blocks();
        }
        let run = Canonical::repeated(frame.array.dtype(), &self.0, frame.rows.len(), frame.cx)?;
        frame.out.append(run, frame.cx).map(|()| Step::Done)
    }

    fn read(
        &self,
        array: &Array,
        _: Selection<'_>,
        out: &mut [u8],
        _: &mut Context,
    ) -> Result<Valid> {
        fill(array.dtype(), &self.0, out).map(|()| self.valid(array))
    }

    fn read_bits(&self, array: &Array, _: Selection<'_>, _: &mut Context) -> Result<(Mask, Valid)> {
        Ok((
            if self.0 == Value::Bool(true) {
                Mask::ALL
            } else {
                Mask::NONE
            },
            self.valid(array),
        ))
    }

    fn matches(
        &self,
        array: &Array,
        test: &ValuePredicate,
        _: &mut Context,
    ) -> Result<Option<Array>> {
        Ok((!self.is_filler(array)).then(|| Array::all(test.passes(&self.0), array.len())))
    }
}
