use vortex_buffer::{Result, Selection, Valid, ensure};
use vortex_codec::{Integer, vectorized};

use crate::compute::Order;
use crate::{Array, Context, DType, Encoding, Frame, PType, Step, Stored, Value, Wire, with_word};

/// Integers a fixed step apart.
#[derive(Clone, Debug)]
pub struct Sequence {
    first: i128,
    step: i128,
}

#[derive(prost::Message)]
struct Message {
    #[prost(bytes, tag = "1")]
    first: Vec<u8>,
    #[prost(bytes, tag = "2")]
    step: Vec<u8>,
}

impl Array {
    /// `len` integers from `first`, `step` apart.
    pub fn sequence(dtype: DType, first: i128, step: i128, len: usize) -> Result<Self> {
        let last = step
            .checked_mul(len.saturating_sub(1) as i128)
            .and_then(|span| span.checked_add(first));
        let fits = |value: Option<i128>| value.is_some_and(|value| Value::Int(value).fits(&dtype));
        ensure!(
            fits(Some(first)) && fits(last),
            Corrupt,
            "{len} steps of {step} from {first} do not fit {dtype}"
        );
        let array = Self::new(Sequence { first, step }, dtype, len, Vec::new());
        array.remember_order(match step {
            _ if step > 0 || len <= 1 => Order::Strict,
            0 => Order::Sorted,
            _ => Order::Unsorted,
        });
        Ok(array)
    }

    /// The integers from 0 up to `len`.
    pub fn counting(ptype: PType, len: usize) -> Result<Self> {
        Self::sequence(ptype.into(), 0, 1, len)
    }
}

impl Sequence {
    pub(super) fn load(node: &Stored<'_>) -> Result<Array> {
        let (ptype, message) = (
            node.ptype(|ptype| !ptype.is_float())?,
            node.message::<Message>()?,
        );
        let Value::Int(first) = Value::from_wire(&message.first, &ptype.into())? else {
            return Err(node.fault("has no base"));
        };
        Array::sequence(
            node.dtype.clone(),
            first,
            Value::integer_from_wire(&message.step)?,
            node.len,
        )
    }
}

impl Encoding for Sequence {
    fn id(&self) -> &'static str {
        "vortex.sequence"
    }

    fn wire(&self, array: &Array, _: &mut Context) -> Result<Option<Wire>> {
        let (dtype, step) = (array.dtype(), Value::Int(self.step));
        let message = Message {
            first: Value::Int(self.first).to_wire(dtype),
            step: step.to_wire(dtype),
        };
        // Some releases reject or misread the other cases.
        let storable =
            step.fits(dtype) && self.step != 0 && !array.is_empty() && dtype.wrapped().is_none();
        Ok(storable.then(|| Wire::of(array).message(&message)))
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
        let at = |row: usize| {
            (self.first as u64).wrapping_add((row as u64).wrapping_mul(self.step as u64))
        };
        with_word!(out.len() / rows.len(), Word => {
            let (out, step) = (bytemuck::cast_slice_mut::<_, Word>(out), Word::truncate(self.step as u64));
            if let Some(range) = rows.as_range() {
                vectorized!({
                    let mut value = Word::truncate(at(range.start));
                    for out in out {
                        (*out, value) = (value, value.wrapping_add(step));
                    }
                });
            } else {
                out.iter_mut().zip(rows.iter()).for_each(|(out, row)| *out = Word::truncate(at(row)));
            }
        });
        Ok(None)
    }
}
