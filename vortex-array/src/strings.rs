//! Decoded text and bytes.
//!
//! Everything that builds a [`Strings`] is in this file, because Arrow is handed them without a second check.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{ByteArrayType, ByteViewType};
use arrow_array::{
    ArrayRef, BinaryArray, BinaryViewArray, GenericByteArray, GenericByteViewArray,
    LargeBinaryArray, LargeStringArray, StringArray, StringViewArray,
};
use arrow_buffer::{ArrowNativeType, Buffer, NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow_schema::DataType;
use vortex_buffer::{BufferMut, Result, Selection, ensure, error};
use vortex_codec::{vectorized, views};

use crate::{Array, Cells, Context};

/// Strings in one of Arrow's two layouts. Every row is in bounds, null or not, and is UTF-8 if it claims to be.
#[derive(Clone, Debug)]
pub struct Strings {
    layout: Layout,
    utf8: bool,
}

#[derive(Clone, Debug)]
enum Layout {
    Views(ScalarBuffer<u128>, Arc<[Buffer]>),
    Packed(OffsetBuffer<i32>, Buffer),
}

fn not_utf8() -> crate::Error {
    error!(Corrupt, "text that is not UTF-8")
}

fn is_utf8(bytes: &[u8]) -> bool {
    simdutf8::basic::from_utf8(bytes).is_ok()
}

impl Strings {
    /// The most bytes that strings can take end to end, and so the longest that one can be.
    pub const MAX_PACKED_BYTES: usize = i32::MAX as usize;

    /// Checks strings that lie end to end in `bytes`. Null rows need not be UTF-8.
    pub fn packed(
        offsets: ScalarBuffer<i32>,
        bytes: Buffer,
        utf8: bool,
        nulls: Option<&NullBuffer>,
        cx: &mut Context,
    ) -> Result<Self> {
        let ends = offsets.get(1..).unwrap_or_default();
        let ascending = vectorized!(
            offsets
                .iter()
                .zip(ends)
                .fold(true, |all, (start, end)| all & (start <= end))
        );
        let span = offsets
            .first()
            .zip(offsets.last())
            .filter(|(first, _)| ascending && **first >= 0);
        let text = span.and_then(|(&first, &last)| bytes.get(first as usize..last as usize));
        let text =
            text.ok_or_else(|| error!(Corrupt, "string offsets out of order or out of bounds"))?;
        let starts_a_character = |&offset: &i32| {
            text.get((offset - offsets[0]) as usize)
                .is_none_or(|&b| b as i8 >= -0x40)
        };
        let all_text =
            utf8 && (is_ascii(text) || is_utf8(text) && offsets.iter().all(starts_a_character));
        // SAFETY: the offsets were checked above: there is one at least, and they rise from zero or more.
        let offsets = unsafe { OffsetBuffer::new_unchecked(offsets) };
        let strings = Self {
            layout: Layout::Packed(offsets, bytes),
            utf8: all_text,
        };
        if all_text || !utf8 {
            return Ok(strings);
        }
        let (views, buffers) = strings.views(cx)?;
        Self::from_views(views.inner(), buffers, true, nulls, cx)
    }

    /// The offsets and the bytes, if the strings lie end to end.
    pub(crate) fn as_packed(&self) -> Option<(&[i32], &[u8])> {
        match &self.layout {
            Layout::Packed(offsets, bytes) => Some((offsets, bytes)),
            Layout::Views(..) => None,
        }
    }

    /// Checks Arrow views, which may be unaligned, and anything at null rows.
    pub fn from_views(
        views: &[u8],
        buffers: Arc<[Buffer]>,
        utf8: bool,
        nulls: Option<&NullBuffer>,
        cx: &mut Context,
    ) -> Result<Self> {
        let mut checked = cx.allocate::<u128>(views.len() / 16)?;
        // Views may overlap, so checking each could take far longer than the buffers are long.
        let mut text_buffers = vec![None; buffers.len()];
        for (row, (out, view)) in checked
            .iter_mut()
            .zip(views.as_chunks::<16>().0)
            .enumerate()
        {
            if nulls.is_some_and(|nulls| nulls.is_null(row)) {
                *out = 0;
                continue;
            }
            let [len, _, buffer, start] =
                bytemuck::cast::<_, [u32; 4]>(*view).map(|part| part as usize);
            if len <= views::INLINE {
                ensure!(
                    !utf8 || view[4..4 + len].is_ascii() || is_utf8(&view[4..4 + len]),
                    Corrupt,
                    "text that is not UTF-8"
                );
                *out = views::view(view, 4, len, 0);
                continue;
            }
            let in_bounds = buffers
                .get(buffer)
                .is_some_and(|bytes| start + len <= bytes.len().min(Self::MAX_PACKED_BYTES));
            ensure!(in_bounds, Corrupt, "a string view out of bounds");
            let bytes = &buffers[buffer];
            let text = || {
                *text_buffers[buffer].get_or_insert_with(|| simdutf8::basic::from_utf8(bytes).ok())
            };
            match utf8.then(text) {
                Some(Some(text))
                    if text.is_char_boundary(start) && text.is_char_boundary(start + len) => {}
                Some(None) if is_utf8(&bytes[start..start + len]) => cx.charge(len)?,
                Some(_) => return Err(not_utf8()),
                None => {}
            }
            *out = views::view(bytes, start, len, buffer as u32);
        }
        Ok(Self {
            layout: Layout::Views(checked.into_values(), buffers),
            utf8,
        })
    }

    /// `len` times one string.
    pub(crate) fn repeated(
        bytes: Buffer,
        len: usize,
        utf8: bool,
        cx: &mut Context,
    ) -> Result<Self> {
        ensure!(
            bytes.len() <= Self::MAX_PACKED_BYTES,
            Limit,
            "a string of {} bytes",
            bytes.len()
        );
        if utf8 && !is_utf8(&bytes) {
            return Err(not_utf8());
        }
        let (mut out, view) = (
            cx.allocate::<u128>(len)?,
            views::view(&bytes, 0, bytes.len(), 0),
        );
        vectorized!(out.fill(view));
        Ok(Self {
            layout: Layout::Views(out.into_values(), [bytes].into()),
            utf8,
        })
    }

    /// The strings of any of Arrow's six string and binary types. Only the offsets of the large ones are copied.
    pub fn from_arrow(array: &dyn arrow_array::Array, cx: &mut Context) -> Result<Self> {
        fn packed<T: ByteArrayType<Offset = i32>>(array: &GenericByteArray<T>) -> Layout {
            Layout::Packed(array.offsets().clone(), array.values().clone())
        }
        fn viewed<T: ByteViewType>(array: &GenericByteViewArray<T>) -> Layout {
            Layout::Views(array.views().clone(), array.data_buffers().to_vec().into())
        }
        let mut large = |offsets: &[i64], bytes: &Buffer| {
            // A view reaches only so far into its buffer, so the bytes are cut into as many buffers as it takes.
            let (mut out, mut buffers) = (cx.allocate::<u128>(offsets.len() - 1)?, Vec::new());
            let mut base = offsets[0].as_usize();
            for (out, ends) in out.iter_mut().zip(offsets.windows(2)) {
                let (start, end) = (ends[0].as_usize(), ends[1].as_usize());
                ensure!(
                    end - start <= Self::MAX_PACKED_BYTES,
                    Limit,
                    "a string of {} bytes",
                    end - start
                );
                if end - base > Self::MAX_PACKED_BYTES {
                    buffers.push(bytes.slice_with_length(base, start - base));
                    base = start;
                }
                *out = views::view(
                    &bytes[base..],
                    start - base,
                    end - start,
                    buffers.len() as u32,
                );
            }
            buffers
                .push(bytes.slice_with_length(base, offsets[offsets.len() - 1].as_usize() - base));
            Ok(Layout::Views(out.into_values(), buffers.into()))
        };
        let layout = match array.data_type() {
            DataType::Utf8 => packed(array.as_string::<i32>()),
            DataType::Binary => packed(array.as_binary::<i32>()),
            DataType::Utf8View => viewed(array.as_string_view()),
            DataType::BinaryView => viewed(array.as_binary_view()),
            DataType::LargeUtf8 => large(
                array.as_string::<i64>().offsets(),
                array.as_string::<i64>().values(),
            )?,
            DataType::LargeBinary => large(
                array.as_binary::<i64>().offsets(),
                array.as_binary::<i64>().values(),
            )?,
            other => return Err(error!(Invalid, "{other} where strings belong")),
        };
        Ok(Self {
            layout,
            utf8: array.data_type().is_string(),
        })
    }

    /// The strings as one of Arrow's six string and binary types.
    pub fn to_arrow(
        &self,
        data_type: &DataType,
        nulls: Option<NullBuffer>,
        cx: &mut Context,
    ) -> Result<ArrayRef> {
        let sound = (self.utf8 || !data_type.is_string())
            && nulls.as_ref().is_none_or(|it| it.len() == self.len());
        ensure!(sound, Invalid, "these strings do not make a {data_type}");
        if matches!(data_type, DataType::Utf8View | DataType::BinaryView) {
            let (views, buffers) = self.views(cx)?;
            // SAFETY: the views are valid by this type's invariant, and text and length were checked above.
            return Ok(unsafe {
                match data_type {
                    DataType::Utf8View => {
                        Arc::new(StringViewArray::new_unchecked(views, buffers, nulls))
                    }
                    _ => Arc::new(BinaryViewArray::new_unchecked(views, buffers, nulls)),
                }
            });
        }
        let (offsets, bytes) = self.end_to_end(nulls.as_ref(), cx)?;
        let mut wide = || {
            let mut wide = cx.allocate::<i64>(offsets.len())?;
            wide.iter_mut()
                .zip(offsets.iter())
                .for_each(|(wide, &offset)| *wide = offset.into());
            // SAFETY: these are the same numbers as valid offsets.
            Ok::<_, crate::Error>(unsafe { OffsetBuffer::new_unchecked(wide.into_values()) })
        };
        // SAFETY: each pair of offsets bounds one whole string, and text and length were checked above.
        Ok(unsafe {
            match data_type {
                DataType::LargeUtf8 => {
                    Arc::new(LargeStringArray::new_unchecked(wide()?, bytes, nulls))
                }
                DataType::LargeBinary => {
                    Arc::new(LargeBinaryArray::new_unchecked(wide()?, bytes, nulls))
                }
                DataType::Utf8 => Arc::new(StringArray::new_unchecked(offsets, bytes, nulls)),
                DataType::Binary => Arc::new(BinaryArray::new_unchecked(offsets, bytes, nulls)),
                other => return Err(error!(Invalid, "strings do not make a {other}")),
            }
        })
    }

    /// The number of strings.
    #[inline]
    pub fn len(&self) -> usize {
        match &self.layout {
            Layout::Views(views, _) => views.len(),
            Layout::Packed(offsets, _) => offsets.len() - 1,
        }
    }

    /// Whether there are no strings.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether they are known to be UTF-8.
    pub fn is_utf8(&self) -> bool {
        self.utf8
    }

    /// Whether they are laid out as views.
    pub(crate) fn has_views(&self) -> bool {
        matches!(self.layout, Layout::Views(..))
    }

    /// The string in `row`.
    #[inline]
    pub fn get(&self, row: usize) -> &[u8] {
        match &self.layout {
            Layout::Views(views, buffers) => views::value(&views[row], buffers),
            Layout::Packed(offsets, bytes) => {
                &bytes[offsets[row] as usize..offsets[row + 1] as usize]
            }
        }
    }

    /// The summed lengths of the strings in `rows`.
    pub fn bytes_in(&self, rows: Range<usize>) -> usize {
        match &self.layout {
            Layout::Views(views, _) => {
                vectorized!(views[rows].iter().map(|&view| view as u32 as usize).sum())
            }
            Layout::Packed(offsets, _) => (offsets[rows.end] - offsets[rows.start]) as usize,
        }
    }

    /// The bytes in the longest string that `nulls` does not mark.
    pub fn longest(&self, nulls: Option<&NullBuffer>) -> usize {
        let longest = |(start, end): (usize, usize)| match &self.layout {
            Layout::Views(views, _) => vectorized!(
                views[start..end]
                    .iter()
                    .fold(0, |most, &it| most.max(it as u32))
            ),
            Layout::Packed(offsets, _) => offsets[start..=end]
                .windows(2)
                .fold(0, |most, it| most.max(it[1] - it[0]))
                as u32,
        };
        nulls.map_or_else(
            || longest((0, self.len())),
            |nulls| nulls.valid_slices().map(longest).max().unwrap_or(0),
        ) as usize
    }

    pub(crate) fn slice(&self, rows: Range<usize>) -> Self {
        let layout = match &self.layout {
            Layout::Views(views, buffers) => {
                Layout::Views(views.slice(rows.start, rows.len()), buffers.clone())
            }
            Layout::Packed(offsets, bytes) => {
                Layout::Packed(offsets.slice(rows.start, rows.len()), bytes.clone())
            }
        };
        Self {
            layout,
            utf8: self.utf8,
        }
    }

    fn buffers(&self) -> Arc<[Buffer]> {
        match &self.layout {
            Layout::Views(_, buffers) => buffers.clone(),
            Layout::Packed(_, bytes) => [bytes.clone()].into(),
        }
    }

    /// The strings as Arrow views and their buffers.
    pub fn views(&self, cx: &mut Context) -> Result<(ScalarBuffer<u128>, Arc<[Buffer]>)> {
        let views = match &self.layout {
            Layout::Views(views, _) => views.clone(),
            Layout::Packed(offsets, bytes) => {
                let mut out = cx.allocate(self.len())?;
                views::from_offsets(bytes, offsets, 0, &mut out);
                out.into_values()
            }
        };
        Ok((views, self.buffers()))
    }

    pub(crate) fn to_views(&self, cx: &mut Context) -> Result<Self> {
        self.views(cx).map(|(views, buffers)| Self {
            layout: Layout::Views(views, buffers),
            utf8: self.utf8,
        })
    }

    /// The same strings, laid out so that [`Strings::end_to_end`] leaves out whatever lies under `nulls`.
    pub fn emptied(&self, nulls: Option<&NullBuffer>, cx: &mut Context) -> Result<Self> {
        let hides_bytes = |nulls: &NullBuffer| {
            (!nulls.inner())
                .set_slices()
                .any(|(start, end)| self.bytes_in(start..end) > 0)
        };
        if nulls.is_some_and(hides_bytes) {
            self.to_views(cx)
        } else {
            Ok(self.clone())
        }
    }

    /// The strings end to end, with their offsets, which need not start at zero. Views are copied, but for null rows.
    pub fn end_to_end(
        &self,
        nulls: Option<&NullBuffer>,
        cx: &mut Context,
    ) -> Result<(OffsetBuffer<i32>, Buffer)> {
        let (views, buffers) = match &self.layout {
            Layout::Views(views, buffers) => (
                views,
                buffers.iter().map(Buffer::as_slice).collect::<Vec<_>>(),
            ),
            Layout::Packed(offsets, bytes) => return Ok((offsets.clone(), bytes.clone())),
        };
        let views = without_nulls(views, nulls, cx)?;
        let total: usize = vectorized!(views.iter().map(|&view| view as u32 as usize).sum());
        ensure!(
            total <= Self::MAX_PACKED_BYTES,
            Limit,
            "{total} bytes of strings do not fit 32-bit offsets"
        );
        let (mut bytes, mut offsets) = (
            cx.allocate::<u8>(total + views::SLACK)?,
            cx.allocate::<i32>(views.len() + 1)?,
        );
        offsets[0] = 0;
        views::concatenate(&views, &buffers, &mut bytes, &mut offsets[1..]);
        bytes.truncate(total);
        // SAFETY: the offsets are the running sum of the lengths, which does not overflow.
        Ok((
            unsafe { OffsetBuffer::new_unchecked(offsets.into_values()) },
            bytes.freeze(),
        ))
    }

    pub(crate) fn pick(&self, rows: Selection<'_>, cx: &mut Context) -> Result<Self> {
        let mut out = cx.allocate::<u128>(rows.len())?;
        match &self.layout {
            Layout::Views(views, _) => rows.copy(views, &mut out),
            Layout::Packed(offsets, bytes) => {
                out.iter_mut().zip(rows.iter()).for_each(|(out, row)| {
                    *out = views::view(
                        bytes,
                        offsets[row] as usize,
                        (offsets[row + 1] - offsets[row]) as usize,
                        0,
                    );
                })
            }
        }
        Ok(Self {
            layout: Layout::Views(out.into_values(), self.buffers()),
            utf8: self.utf8,
        })
    }

    /// The strings that `codes` name. `cells` are the views of these strings.
    pub(crate) fn look_up(
        &self,
        cells: &Cells,
        codes: &Array,
        rows: Selection<'_>,
        cx: &mut Context,
    ) -> Result<(Option<NullBuffer>, Self)> {
        let (views, nulls) = cells.look_up_all(codes, rows, cx)?;
        Ok((
            nulls,
            Self {
                layout: Layout::Views(views.into(), self.buffers()),
                utf8: self.utf8,
            },
        ))
    }
}

fn is_ascii(bytes: &[u8]) -> bool {
    vectorized!(
        bytes
            .chunks(4096)
            .all(|chunk| chunk.iter().fold(0, |any, byte| any | byte) < 0x80)
    )
}

/// The views with those of null rows emptied.
fn without_nulls(
    views: &ScalarBuffer<u128>,
    nulls: Option<&NullBuffer>,
    cx: &mut Context,
) -> Result<ScalarBuffer<u128>> {
    let Some(nulls) = nulls else {
        return Ok(views.clone());
    };
    let mut kept = cx.allocate::<u128>(views.len())?;
    kept.copy_from_slice(views);
    (!nulls.inner()).set_indices().for_each(|row| kept[row] = 0);
    Ok(kept.into_values())
}

/// Joins strings as views, sharing their bytes.
pub(crate) struct StringsBuilder {
    views: BufferMut<u128>,
    len: usize,
    buffers: Vec<Buffer>,
    /// The last buffers that were added, and the number of their first. Slices of one array share them.
    last: Option<(Arc<[Buffer]>, u32)>,
    utf8: bool,
}

impl StringsBuilder {
    pub(crate) fn new(rows: usize, cx: &mut Context) -> Result<Self> {
        Ok(Self {
            views: cx.allocate(rows)?,
            len: 0,
            buffers: Vec::new(),
            last: None,
            utf8: true,
        })
    }

    pub(crate) fn append(&mut self, strings: &Strings, rows: Range<usize>) {
        let out = &mut self.views[self.len..][..rows.len()];
        let next = self.buffers.len() as u32;
        match &strings.layout {
            Layout::Packed(offsets, bytes) => {
                views::from_offsets(bytes, &offsets[rows.start..=rows.end], next, out);
                self.buffers.push(bytes.clone());
            }
            Layout::Views(views, buffers) => {
                self.last.take_if(|(last, _)| !Arc::ptr_eq(last, buffers));
                let first = self.last.get_or_insert_with(|| {
                    self.buffers.extend_from_slice(buffers);
                    (buffers.clone(), next)
                });
                let first = u64::from(first.1);
                let (from, to) = (
                    bytemuck::cast_slice::<_, [u64; 2]>(&views[rows.clone()]),
                    bytemuck::cast_slice_mut(out),
                );
                vectorized!(for (to, &[low, high]) in to.iter_mut().zip(from) {
                    *to = [
                        low,
                        high.wrapping_add(if low as u32 as usize > views::INLINE {
                            first
                        } else {
                            0
                        }),
                    ];
                });
            }
        }
        self.len += rows.len();
        self.utf8 &= strings.utf8;
    }

    pub(crate) fn finish(mut self) -> Strings {
        self.views.truncate(self.len);
        Strings {
            layout: Layout::Views(self.views.into_values(), self.buffers.into()),
            utf8: self.utf8,
        }
    }
}
