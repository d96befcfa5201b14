//! Decimals as integers, which then compress as any others do.

use arrow_buffer::i256;
use bytemuck::cast_slice_mut;
use vortex_array::encodings::check_digits;
use vortex_array::filter::ValuePredicate;
use vortex_array::{
    Array, Context, DType, Encoding, Frame, Kind, Mask, PType, Result, Selection, Step, Stored,
    Valid, Value, Wire, ensure,
};
use vortex_buffer::Scratch;
use vortex_codec::{Integer, min_max, vectorized};

use super::nullability::check_holds_nulls;

/// The format's limit. With the top part they make 256 bits.
const MOST_LOWER_PARTS: usize = 3;

/// Decimals as integers. The first child has the top part, and any others 64 more bits each.
#[derive(Clone, Debug)]
pub struct DecimalParts;

#[derive(prost::Message)]
struct Message {
    #[prost(uint32, tag = "1")]
    top_ptype: u32,
    #[prost(uint32, repeated, tag = "2")]
    lower_ptypes: Vec<u32>,
}

impl DecimalParts {
    /// The decimals whose unscaled values are the signed `integers`.
    pub fn of(dtype: DType, integers: Array) -> Result<Array> {
        let fits =
            matches!(dtype.kind(), Kind::Decimal { .. }) && integers.integer_type()?.is_signed();
        ensure!(
            fits,
            Corrupt,
            "{} does not make a {dtype}",
            integers.dtype()
        );
        check_holds_nulls(&dtype, &integers)?;
        Ok(Self::widened(dtype, integers))
    }

    /// The integers or decimals of `narrow` as the decimals of `dtype`.
    pub(super) fn widened(dtype: DType, narrow: Array) -> Array {
        Array::new(Self, dtype, narrow.len(), vec![narrow])
    }

    pub(super) fn load(node: &Stored<'_>) -> Result<Array> {
        node.check(node.child_count() == 1, "has lower parts")?;
        let message: Message = node.message()?;
        let top = node.integer_child(0, message.top_ptype, node.dtype.is_nullable(), node.len)?;
        Self::of(node.dtype.clone(), top)
    }

    /// Loads the second form, which may have lower parts. It is never written.
    pub(super) fn load_wide(node: &Stored<'_>) -> Result<Array> {
        let message: Message = node.message()?;
        let is_decimal = matches!(node.dtype.kind(), Kind::Decimal { .. });
        node.check(
            is_decimal && message.lower_ptypes.len() <= MOST_LOWER_PARTS,
            "has too many parts",
        )?;
        let top = node.integer_child(0, message.top_ptype, node.dtype.is_nullable(), node.len)?;
        let mut parts = vec![top];
        for ptype in message.lower_ptypes {
            parts.push(node.integer_child(parts.len(), ptype, false, node.len)?);
        }
        Ok(Array::new(Self, node.dtype.clone(), node.len, parts))
    }
}

/// The only child, if there are no lower parts.
fn only_part(array: &Array) -> Option<&Array> {
    match array.children() {
        [only] => Some(only),
        _ => None,
    }
}

/// Whether an integer of `bits` may have more digits than `dtype` allows. Ten bits hold about three digits.
fn may_overflow(dtype: &DType, bits: usize) -> bool {
    match *dtype.kind() {
        Kind::Decimal { precision, .. } => 10 * usize::from(precision) <= 3 * bits,
        _ => true,
    }
}

fn check_all_digits<T: Integer>(dtype: &DType, values: &[T]) -> Result<()> {
    let (min, max) = min_max(values);
    check_digits(
        dtype,
        i256::from_i128(min.into()),
        i256::from_i128(max.into()),
    )
}

/// Reads one part into 128 bits, which is nearly every case.
fn read_narrow<T: Integer>(
    array: &Array,
    rows: Selection<'_>,
    out: &mut [[i64; 2]],
    cx: &mut Context,
) -> Result<Valid> {
    let mut scratch = Scratch::<T>::new(rows.len());
    let values = &mut *scratch;
    let valid = array.child(0).read_as(rows, values, cx)?;
    if may_overflow(array.dtype(), T::BITS) && check_all_digits(array.dtype(), values).is_err() {
        // The culprit may lie under a null, where anything is allowed.
        let nulls = !valid.unwrap_or(Mask::ALL);
        for slot in nulls.ones(rows.len()) {
            values[slot] = T::zero();
        }
        check_all_digits(array.dtype(), values)?;
    }
    vectorized!(for (out, value) in out.iter_mut().zip(&*values) {
        let sign_word = -i64::from(*value < T::zero());
        *out = [value.widen() as i64, sign_word];
    });
    Ok(valid)
}

/// Reads any parts into any width, by way of 256 bits.
fn read_wide(
    array: &Array,
    rows: Selection<'_>,
    out: &mut [u8],
    cx: &mut Context,
) -> Result<Valid> {
    let top = array.child(0);
    let top_width = top.dtype().width().unwrap_or(1);
    let mut cells = Scratch::<u8>::new(rows.len() * top_width);
    let valid = top.read(rows, &mut cells, cx)?;
    let integer_of = |cell| {
        Value::from_cell(top.dtype(), cell)
            .key()
            .unwrap_or_default()
    };
    let mut values: Vec<i256> = cells.chunks(top_width).map(integer_of).collect();

    let mut lower = Scratch::<u64>::new(rows.len());
    for part in &array.children()[1..] {
        part.read_as(rows, &mut lower, cx)?;
        for (value, &low) in values.iter_mut().zip(lower.iter()) {
            *value = *value << 64 | i256::from_i128(low.into());
        }
    }

    let width = out.len() / rows.len();
    for (slot, (out, value)) in out.chunks_mut(width).zip(values).enumerate() {
        let is_valid = valid.is_none_or(|valid| valid.get(slot));
        let value = if is_valid { value } else { i256::ZERO };
        check_digits(array.dtype(), value, value)?;
        out.copy_from_slice(&value.to_le_bytes()[..width]);
    }
    Ok(valid)
}

impl Encoding for DecimalParts {
    fn id(&self) -> &'static str {
        "vortex.decimal_byte_parts"
    }

    fn wire(&self, array: &Array, _: &mut Context) -> Result<Option<Wire>> {
        // The core editions allow one signed part, and nothing else.
        let top_ptype = match only_part(array).and_then(|top| top.dtype().ptype()) {
            Some(ptype) if ptype.is_signed() => ptype as u32,
            _ => return Ok(None),
        };
        let message = Message {
            top_ptype,
            lower_ptypes: Vec::new(),
        };
        Ok(Some(Wire::of(array).message(&message)))
    }

    fn execute(&self, frame: &mut Frame<'_>) -> Result<Step> {
        frame.append_blocks()
    }

    fn read(
        &self,
        array: &Array,
        rows: Selection<'_>,
        out: &mut [u8],
        cx: &mut Context,
    ) -> Result<Valid> {
        let is_128_bits = out.len() / rows.len() == size_of::<i128>();
        match only_part(array).and_then(|top| top.dtype().ptype()) {
            Some(PType::I64) if is_128_bits => {
                read_narrow::<i64>(array, rows, cast_slice_mut(out), cx)
            }
            Some(PType::I8 | PType::I16 | PType::I32) if is_128_bits => {
                read_narrow::<i32>(array, rows, cast_slice_mut(out), cx)
            }
            _ => read_wide(array, rows, out, cx),
        }
    }

    fn unscaled(&self, array: &Array) -> Option<Array> {
        only_part(array).cloned()
    }

    /// A decimal's order key is its unscaled integer, so the predicate applies to the child as it is.
    fn matches(
        &self,
        array: &Array,
        predicate: &ValuePredicate,
        cx: &mut Context,
    ) -> Result<Option<Array>> {
        match only_part(array) {
            Some(integers) => Ok(Some(integers.matches(predicate, cx)?)),
            None => Ok(None),
        }
    }
}
