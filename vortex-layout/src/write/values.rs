//! Weighing and copying the values that wait for a stripe.

use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder, Buffer, NullBuffer, OffsetBuffer};
use vortex_array::{Array, Canonical, Context, Lists, Ranges, Result, Strings, Values};

/// What a string or a list weighs beyond its contents.
const OFFSET_BYTES: usize = 4;

/// The size of the values themselves, whatever their encoding and whatever lies under nulls.
pub fn weigh(array: &Array, cx: &mut Context) -> Result<usize> {
    if let Some(width) = array.dtype().width() {
        return Ok(array.len().saturating_mul(width));
    }
    let decoded = array.execute(cx)?;
    let len = decoded.len();
    let nulls = decoded.nulls();
    match decoded.values() {
        Values::Strings(strings) => Ok(OFFSET_BYTES * len + valid_bytes(strings, nulls)),
        Values::Struct(fields) => {
            let mut bytes = 0;
            for field in fields {
                bytes += weigh(&field.clone().with_nulls(nulls)?, cx)?;
            }
            Ok(bytes)
        }
        Values::FixedList(elements) => match nulls {
            Some(nulls) if elements.dtype().width().is_none() => {
                let hidden = nulls.expand(elements.len() / len);
                weigh(&elements.clone().with_nulls(Some(&hidden))?, cx)
            }
            _ => weigh(elements, cx),
        },
        Values::List(lists) => {
            let (_, elements) = lists.end_to_end(nulls, cx)?;
            Ok(OFFSET_BYTES * len + weigh(&elements, cx)?)
        }
        _ => Ok(0),
    }
}

fn valid_bytes(strings: &Strings, nulls: Option<&NullBuffer>) -> usize {
    match nulls {
        Some(nulls) => nulls
            .valid_slices()
            .map(|(start, end)| strings.bytes_in(start..end))
            .sum(),
        None => strings.bytes_in(0..strings.len()),
    }
}

/// The same values in memory of their own, so that whatever larger buffers they were part of can be freed.
pub fn copy(array: &Array, cx: &mut Context) -> Result<Array> {
    let (nulls, values) = array.execute(cx)?.into_parts();
    let values = match values {
        Values::Null => Values::Null,
        Values::Bool(bits) => Values::Bool(copy_bits(&bits)),
        Values::Fixed(bytes) => Values::Fixed(Buffer::from(bytes.as_slice())),
        Values::Strings(strings) => {
            let emptied = strings.emptied(nulls.as_ref(), cx)?;
            let (offsets, bytes) = emptied.end_to_end(nulls.as_ref(), cx)?;
            let used = &bytes[offsets[0] as usize..offsets[offsets.len() - 1] as usize];
            let offsets = OffsetBuffer::<i32>::from_lengths(offsets.lengths()).into_inner();
            let utf8 = strings.is_utf8();
            Values::Strings(Strings::packed(offsets, used.into(), utf8, None, cx)?)
        }
        Values::Struct(fields) => {
            let copies = fields.iter().map(|field| copy(field, cx));
            Values::Struct(copies.collect::<Result<_>>()?)
        }
        Values::FixedList(elements) => Values::FixedList(copy(&elements, cx)?),
        Values::List(lists) => {
            let (offsets, elements) = lists.end_to_end(nulls.as_ref(), cx)?;
            let offsets = OffsetBuffer::from_lengths(offsets.lengths());
            Values::List(Lists::new(Ranges::Offsets(offsets), copy(&elements, cx)?)?)
        }
    };
    let nulls = nulls.map(|nulls| NullBuffer::new(copy_bits(nulls.inner())));
    Ok(Canonical::new(array.dtype().clone(), array.len(), nulls, values)?.into())
}

fn copy_bits(bits: &BooleanBuffer) -> BooleanBuffer {
    let mut copy = BooleanBufferBuilder::new(bits.len());
    copy.append_buffer(bits);
    copy.finish()
}
