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

    pub(super) fn widened(dtype: DType, narrow: Array) -> Array {
        Array::new(Self, dtype, narrow.len(), vec![narrow])
    }

    pub(super) fn load(node: &Stored<'_>) -> Result<Array> {
        node.check(node.child_count() == 1, "has lower parts")?;
        let ptype = node.message::<Message>()?.top_ptype;
        Self::of(
            node.dtype.clone(),
            node.integer_child(0, ptype, node.dtype.is_nullable(), node.len)?,
        )
    }

    pub(super) fn load_wide(node: &Stored<'_>) -> Result<Array> {
        let Message {
            top_ptype,
            lower_ptypes,
        } = node.message()?;
        node.check(
            matches!(node.dtype.kind(), Kind::Decimal { .. }) && lower_ptypes.len() <= 3,
            "has too many parts",
        )?;
        let parts = [top_ptype].into_iter().chain(lower_ptypes).enumerate();
        let parts = parts.map(|(at, ptype)| {
            node.integer_child(at, ptype, at == 0 && node.dtype.is_nullable(), node.len)
        });
        Ok(Array::new(
            Self,
            node.dtype.clone(),
            node.len,
            parts.collect::<Result<_>>()?,
        ))
    }

    /// One part into 128 bits, which is nearly every case.
    fn read_narrow<T: Integer>(
        array: &Array,
        rows: Selection<'_>,
        out: &mut [[i64; 2]],
        cx: &mut Context,
    ) -> Result<Valid> {
        let mut values = Scratch::<T>::new(rows.len());
        let (valid, values) = (array.child(0).read_as(rows, &mut values, cx)?, &mut *values);
        let check = |(min, max): (T, T)| {
            check_digits(
                array.dtype(),
                i256::from_i128(min.into()),
                i256::from_i128(max.into()),
            )
        };
        let digits = if let Kind::Decimal { precision, .. } = array.dtype().kind() {
            usize::from(*precision)
        } else {
            0
        };
        if 10 * digits <= 3 * T::BITS && check(min_max(values)).is_err() {
            (!valid.unwrap_or(Mask::ALL))
                .ones(rows.len())
                .for_each(|slot| values[slot] = T::zero());
            check(min_max(values))?;
        }
        vectorized!(for (out, value) in out.iter_mut().zip(&*values) {
            *out = [value.widen() as i64, -i64::from(*value < T::zero())];
        });
        Ok(valid)
    }
}

impl Encoding for DecimalParts {
    fn id(&self) -> &'static str {
        "vortex.decimal_byte_parts"
    }

    fn wire(&self, array: &Array, _: &mut Context) -> Result<Option<Wire>> {
        let ptype = array
            .child(0)
            .dtype()
            .ptype()
            .filter(|ptype| ptype.is_signed() && array.children().len() == 1);
        Ok(ptype.map(|ptype| {
            Wire::of(array).message(&Message {
                top_ptype: ptype as u32,
                lower_ptypes: Vec::new(),
            })
        }))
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
        let (top, width) = (array.child(0), out.len() / rows.len());
        match top
            .dtype()
            .ptype()
            .filter(|_| width == 16 && array.children().len() == 1)
        {
            Some(PType::I64) => {
                return Self::read_narrow::<i64>(array, rows, cast_slice_mut(out), cx);
            }
            Some(PType::I8 | PType::I16 | PType::I32) => {
                return Self::read_narrow::<i32>(array, rows, cast_slice_mut(out), cx);
            }
            _ => {}
        }
        let top_width = top.dtype().width().unwrap_or(1);
        let (mut cells, mut lower) = (
            Scratch::<u8>::new(rows.len() * top_width),
            Scratch::<u64>::new(rows.len()),
        );
        let valid = top.read(rows, &mut cells, cx)?;
        let key = |cell| {
            Value::from_cell(top.dtype(), cell)
                .key()
                .unwrap_or_default()
        };
        let mut values: Vec<i256> = cells.chunks(top_width).map(key).collect();
        for part in &array.children()[1..] {
            part.read_as(rows, &mut lower, cx)?;
            values
                .iter_mut()
                .zip(lower.iter())
                .for_each(|(value, &low)| *value = *value << 64 | i256::from_i128(low.into()));
        }
        for (slot, (out, value)) in out.chunks_mut(width).zip(values).enumerate() {
            let value = if valid.is_none_or(|valid| valid.get(slot)) {
                value
            } else {
                i256::ZERO
            };
            check_digits(array.dtype(), value, value)?;
            out.copy_from_slice(&value.to_le_bytes()[..width]);
        }
        Ok(valid)
    }

    fn matches(
        &self,
        array: &Array,
        test: &ValuePredicate,
        cx: &mut Context,
    ) -> Result<Option<Array>> {
        (array.children().len() == 1)
            .then(|| array.child(0).matches(test, cx))
            .transpose()
    }
}
