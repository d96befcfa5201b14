//! Timestamps in parts, each of which is often narrow or constant.

use bytemuck::cast_slice_mut;
use vortex_array::encodings::Constant;
use vortex_array::{
    Array, Context, DType, Encoding, Frame, Result, Selection, Step, Stored, Temporal, TimeUnit,
    Valid, Value, Wire, error,
};
use vortex_buffer::Scratch;
use vortex_codec::vectorized;

use super::nullability::{check_holds_nulls, check_not_nullable};

pub(crate) const SECONDS_PER_DAY: i64 = 86_400;

/// Timestamps in three children: days, seconds within the day, and ticks within the second.
#[derive(Clone, Debug)]
pub struct DateTimeParts {
    ticks_per_second: i64,
}

/// The integer type of each child.
#[derive(prost::Message)]
struct Message {
    #[prost(uint32, tag = "1")]
    days: u32,
    #[prost(uint32, tag = "2")]
    seconds: u32,
    #[prost(uint32, tag = "3")]
    ticks: u32,
}

impl DateTimeParts {
    /// The ticks in a second, if `dtype` is a timestamp.
    pub fn ticks_per_second(dtype: &DType) -> Option<i64> {
        let Temporal::Timestamp(unit, _) = dtype.temporal()? else {
            return None;
        };
        Some(TimeUnit::Second.nanoseconds() / unit.nanoseconds())
    }

    /// Timestamps from their parts. Other readers filter wrongly unless all three have the timestamp's sign.
    pub fn of(dtype: DType, parts: [Array; 3]) -> Result<Array> {
        let have_one_len = parts.iter().all(|part| part.len() == parts[0].len());
        let ticks_per_second = match Self::ticks_per_second(&dtype) {
            Some(ticks) if have_one_len => ticks,
            _ => return Err(error!(Corrupt, "these parts do not make a {dtype}")),
        };
        check_holds_nulls(&dtype, &parts[0])?;
        check_not_nullable(&parts[1], "the seconds of vortex.datetimeparts")?;
        check_not_nullable(&parts[2], "the ticks of vortex.datetimeparts")?;
        Ok(Array::new(
            Self { ticks_per_second },
            dtype,
            parts[0].len(),
            parts.into(),
        ))
    }

    pub(super) fn load(node: &Stored<'_>) -> Result<Array> {
        let ptypes: Message = node.message()?;
        let days = node.integer_child(0, ptypes.days, node.dtype.is_nullable(), node.len)?;
        let seconds = node.integer_child(1, ptypes.seconds, false, node.len)?;
        let ticks = node.integer_child(2, ptypes.ticks, false, node.len)?;
        Self::of(node.dtype.clone(), [days, seconds, ticks])
    }
}

impl Encoding for DateTimeParts {
    fn id(&self) -> &'static str {
        "vortex.datetimeparts"
    }

    fn wire(&self, array: &Array, _: &mut Context) -> Result<Option<Wire>> {
        let ptype = |index| array.child(index).integer_type().map(|ptype| ptype as u32);
        Ok(Some(Wire::of(array).message(&Message {
            days: ptype(0)?,
            seconds: ptype(1)?,
            ticks: ptype(2)?,
        })))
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
        let per_second = self.ticks_per_second;
        let out = cast_slice_mut::<_, i64>(out);
        let mut scratch = Scratch::<i64>::new(rows.len());
        let part = &mut *scratch;

        // The days go straight to `out`, and become ticks in place.
        let valid = array.child(0).read_as(rows, out, cx)?;
        array.child(1).read_as(rows, part, cx)?;
        vectorized!(for (out, &seconds) in out.iter_mut().zip(&*part) {
            let all_seconds = out.wrapping_mul(SECONDS_PER_DAY).wrapping_add(seconds);
            *out = all_seconds.wrapping_mul(per_second);
        });

        // Many timestamps are whole seconds.
        let ticks = array.child(2);
        if let Some(constant) = ticks.encoded_as::<Constant>()
            && *constant.value() == Value::Int(0)
        {
            return Ok(valid);
        }
        ticks.read_as(rows, part, cx)?;
        vectorized!(for (out, &ticks) in out.iter_mut().zip(&*part) {
            *out = out.wrapping_add(ticks);
        });
        Ok(valid)
    }
}
