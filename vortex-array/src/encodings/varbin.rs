//! Uncompressed strings.

use arrow_buffer::Buffer as ArrowBuffer;
use vortex_buffer::{Buffer, BufferMut, Result, Rows, Selection, ensure};

use super::{nulls_at, read_cells};
use crate::{Array, Context, DType, Encoding, Form, Frame, Step, Stored, Strings, Values, Wire};

/// Strings end to end. The children are the offsets and, if there is one, the validity.
#[derive(Clone, Debug)]
pub struct VarBin(Buffer);

#[derive(prost::Message)]
struct Message {
    #[prost(uint32, tag = "1")]
    offsets_ptype: u32,
}

/// Where each wanted row starts and ends, from `offsets`, which has an entry more than there are rows. The bounds are
/// checked never to go backwards, nor past `limit`.
pub fn bounds_at(
    offsets: &Array,
    rows: Selection<'_>,
    limit: usize,
    cx: &mut Context,
) -> Result<BufferMut<[usize; 2]>> {
    let mut bounds = cx.allocate::<[usize; 2]>(rows.len())?;
    // Both ends are read in one go, so that a block of offsets is decoded once.
    let wanted = rows
        .as_range()
        .map(|range| Rows::from(range.start..range.end + 1))
        .unwrap_or_else(|| {
            let mut wanted = Vec::with_capacity(2 * rows.len());
            rows.iter().for_each(|row| {
                wanted.extend(row + usize::from(wanted.last() == Some(&row))..row + 2)
            });
            Rows::from_sorted(wanted)
        });
    let found = offsets.integers::<u64>(wanted.selection(), cx)?;
    let sound = found.is_sorted() && found.last().is_none_or(|&last| last <= limit as u64);
    ensure!(sound, Corrupt, "offsets out of order or out of bounds");
    let (mut at, mut next_row) = (0, rows.span().start);
    for (bounds, row) in bounds.iter_mut().zip(rows.iter()) {
        at += usize::from(row != next_row);
        *bounds = [found[at] as usize, found[at + 1] as usize];
        (at, next_row) = (at + 1, row + 1);
    }
    Ok(bounds)
}

impl VarBin {
    /// The strings between neighbouring `offsets` of `bytes`.
    pub fn of(dtype: DType, bytes: Buffer, offsets: Array) -> Result<Array> {
        offsets.integer_type()?;
        ensure!(
            dtype.form() == Form::Strings && !offsets.is_empty(),
            Invalid,
            "{offsets:?} are no offsets of {dtype}"
        );
        Ok(Array::new(
            Self(bytes),
            dtype,
            offsets.len() - 1,
            vec![offsets],
        ))
    }

    /// The bytes of all strings.
    pub fn bytes(&self) -> &Buffer {
        &self.0
    }

    pub(super) fn load(node: &Stored<'_>) -> Result<Array> {
        node.check(node.dtype.form() == Form::Strings, "cannot hold that type")?;
        let offsets = node.integer_child(
            0,
            node.message::<Message>()?.offsets_ptype,
            false,
            node.len + 1,
        )?;
        let children = [offsets].into_iter().chain(node.validity(1)?).collect();
        Ok(Array::new(
            Self(node.buffer(0)?),
            node.dtype.clone(),
            node.len,
            children,
        ))
    }
}

impl Encoding for VarBin {
    fn id(&self) -> &'static str {
        "vortex.varbin"
    }

    fn wire(&self, array: &Array, _: &mut Context) -> Result<Option<Wire>> {
        let message = Message {
            offsets_ptype: array.child(0).integer_type()? as u32,
        };
        let wire = Wire::of(array).message(&message).buffer(self.0.clone(), 1);
        Ok(Some(if array.children().len() == 1 {
            wire.validity_last()
        } else {
            wire
        }))
    }

    fn execute(&self, frame: &mut Frame<'_>) -> Result<Step> {
        let (array, rows, cx) = (frame.array, frame.rows.selection(), &mut *frame.cx);
        let bounds = bounds_at(array.child(0), rows, self.0.len(), cx)?;
        let (mut offsets, mut total) = (cx.allocate::<i32>(rows.len() + 1)?, 0);
        offsets[0] = 0;
        for (offset, [start, end]) in offsets[1..].iter_mut().zip(bounds.iter()) {
            total += end - start;
            *offset = total as i32;
        }
        ensure!(
            total <= Strings::MAX_PACKED_BYTES,
            Limit,
            "{total} bytes of strings do not fit 32-bit offsets"
        );
        let span = bounds[0][0]..bounds[rows.len() - 1][1];
        let bytes = if span.len() == total {
            self.0.share(span)?
        } else {
            let mut bytes = cx.allocate::<u8>(total)?;
            for (&[start, end], &at) in bounds.iter().zip(offsets.iter()) {
                bytes[at as usize..][..end - start].copy_from_slice(&self.0.read(start..end)?);
            }
            bytes.freeze()
        };
        let nulls = nulls_at(array.children().get(1), frame.rows, cx)?;
        let strings = Strings::packed(
            offsets.into_values(),
            bytes,
            array.dtype().is_utf8(),
            nulls.as_ref(),
            cx,
        )?;
        frame.finish(nulls, Values::Strings(strings))
    }
}

/// Arrow's string views, which are read and never written. The only child, if any, is the validity.
#[derive(Clone, Debug)]
pub(super) struct VarBinView {
    data: Vec<Buffer>,
    views: Buffer,
}

impl VarBinView {
    pub(super) fn load(node: &Stored<'_>) -> Result<Array> {
        node.check(node.dtype.form() == Form::Strings, "cannot hold that type")?;
        let last = node.buffer_count().saturating_sub(1);
        let (data, views) = (
            (0..last)
                .map(|index| node.buffer(index))
                .collect::<Result<_>>()?,
            node.buffer(last)?,
        );
        node.check(views.len() == 16 * node.len, "has views of another size")?;
        Ok(Array::new(
            Self { data, views },
            node.dtype.clone(),
            node.len,
            node.validity(0)?.into_iter().collect(),
        ))
    }
}

impl Encoding for VarBinView {
    fn id(&self) -> &'static str {
        "vortex.varbinview"
    }

    fn execute(&self, frame: &mut Frame<'_>) -> Result<Step> {
        let mut views = frame.cx.allocate::<u8>(16 * frame.rows.len())?;
        read_cells(&self.views, frame.rows.selection(), &mut views)?;
        let data = self
            .data
            .iter()
            .map(Buffer::whole)
            .collect::<Result<std::sync::Arc<[ArrowBuffer]>>>()?;
        let nulls = nulls_at(frame.array.children().first(), frame.rows, frame.cx)?;
        let strings = Strings::from_views(
            &views,
            data,
            frame.array.dtype().is_utf8(),
            nulls.as_ref(),
            frame.cx,
        )?;
        frame.finish(nulls, Values::Strings(strings))
    }
}
