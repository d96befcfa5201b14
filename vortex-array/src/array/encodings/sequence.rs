//! Integers a fixed step apart.

use bytemuck::cast_slice_mut;
use vortex_buffer::{Result, Selection, Valid, ensure};
use vortex_codec::{Integer, vectorized};

use crate::array::encoding::{Encoding, Frame, Step};
use crate::array::stored::Stored;
use crate::array::wire::Wire;
use crate::array::{Array, check_len};
use crate::context::Context;
use crate::dtype::{DType, PType};
use crate::scalar::Value;
use crate::scalar::order::Order;
use crate::with_word;

/// Integers a fixed step apart. It has no children.
#[derive(Clone, Debug)]
pub struct Sequence {
    first: i128,
    step: i128,
}

#[derive(prost::Message)]
struct SequenceMessage {
    #[prost(bytes, tag = "1")]
    first: Vec<u8>,
    #[prost(bytes, tag = "2")]
    step: Vec<u8>,
}

impl Array {
    /// `len` integers from `first`, `step` apart.
    pub fn sequence(dtype: DType, first: i128, step: i128, len: usize) -> Result<Self> {
        check_len(len)?;
        Sequence { first, step }
            .into_array(dtype, len)
            .map_err(|error| error.into_invalid())
    }

    /// The integers from 0 up to `len`.
    pub fn counting(ptype: PType, len: usize) -> Result<Self> {
        Self::sequence(ptype.into(), 0, 1, len)
    }
}

impl Sequence {
    fn into_array(self, dtype: DType, len: usize) -> Result<Array> {
        let Self { first, step } = self;
        let span = step.checked_mul(len.saturating_sub(1) as i128);
        let last = span.and_then(|span| span.checked_add(first));
        let fits = |value: i128| Value::Int(value).fits(&dtype);
        ensure!(
            fits(first) && last.is_some_and(fits),
            Corrupt,
            "{len} steps of {step} from {first} do not fit {dtype}"
        );
        let order = if step > 0 || len <= 1 {
            Order::Strict
        } else if step == 0 {
            Order::Sorted
        } else {
            Order::Unsorted
        };
        let array = Array::new(self, dtype, len, Vec::new());
        array.remember_order_unchecked(order);
        Ok(array)
    }

    pub(super) fn load(node: &Stored<'_>) -> Result<Array> {
        let ptype = node.ptype(|ptype| !ptype.is_float())?;
        let message: SequenceMessage = node.message()?;
        let Value::Int(first) = Value::from_wire(&message.first, &ptype.into())? else {
            return Err(node.fault("has no base"));
        };
        let step = Value::integer_from_wire(&message.step)?;
        Self { first, step }.into_array(node.dtype.clone(), node.len)
    }

    /// The low bits of the value in `row`, which are the same for signed and unsigned types.
    #[inline]
    fn bits_at(&self, row: usize) -> u64 {
        (self.first as u64).wrapping_add((row as u64).wrapping_mul(self.step as u64))
    }
}

impl Encoding for Sequence {
    fn id(&self) -> &'static str {
        "vortex.sequence"
    }

    fn wire(&self, array: &Array, _: &mut Context) -> Result<Option<Wire>> {
        let dtype = array.dtype();
        let step = Value::Int(self.step);
        // Some releases reject or misread the other cases.
        let is_storable =
            step.fits(dtype) && self.step != 0 && !array.is_empty() && dtype.wrapped().is_none();
        if !is_storable {
            return Ok(None);
        }
        let message = SequenceMessage {
            first: Value::Int(self.first).to_wire(dtype),
            step: step.to_wire(dtype),
        };
        Ok(Some(Wire::of(array).message(&message)))
    }

    fn plus(&self, array: &Array, addend: i128, _: &mut Context) -> Result<Option<Array>> {
        let first = self.first.saturating_add(addend);
        let moved = Self { first, ..*self };
        Ok(moved.into_array(array.dtype().clone(), array.len()).ok())
    }

    fn execute(&self, frame: &mut Frame<'_>) -> Result<Step> {
        frame.append_blocks()
    }

    fn read(
        &self,
        _: &Array,
        rows: Selection<'_>,
        out: &mut [u8],
        _: &mut Context,
    ) -> Result<Valid> {
        with_word!(out.len() / rows.len(), Word => {
            let out = cast_slice_mut::<_, Word>(out);
            if let Some(range) = rows.as_range() {
                let step = Word::truncate(self.step as u64);
                vectorized!({
                    let mut value = Word::truncate(self.bits_at(range.start));
                    for out in out {
                        *out = value;
                        value = value.wrapping_add(step);
                    }
                });
            } else {
                for (out, row) in out.iter_mut().zip(rows.iter()) {
                    *out = Word::truncate(self.bits_at(row));
                }
            }
        });
        Ok(None)
    }
}
