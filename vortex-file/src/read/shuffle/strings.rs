//! The strings of a mix, laid out so that its rows can be copied in any order.

use arrow_buffer::{NullBuffer, NullBufferBuilder};
use vortex_array::{
    Array, Canonical, Context, DType, Executed, PType, Result, Selection, Strings, Target, Values,
    ensure,
};
use vortex_buffer::BufferMut;
use vortex_codec::gather::gather;
use vortex_codec::min_max;

/// A string of up to this many bytes is copied as just so many. That needs no call, and no branch on its length.
const SHORT_STRING_BYTES: usize = 48;
/// A batch shares the dictionaries of its mix if they are no larger than its own views would be.
const SHARED_BYTES_PER_ROW: usize = 16;

pub(super) enum FlatStrings {
    /// A string for each row.
    Plain(PackedStrings),
    /// The values of all the runs' dictionaries end to end, and for each row the index of its value.
    Coded {
        codes: BufferMut<u32>,
        values: PackedStrings,
        /// The same values, as an array for batches to share.
        shared: Array,
    },
}

/// Strings end to end, followed by [`SHORT_STRING_BYTES`] spare bytes.
pub(super) struct PackedStrings {
    offsets: BufferMut<i32>,
    bytes: BufferMut<u8>,
    nulls: Option<NullBuffer>,
}

/// A run that is stored as a dictionary.
struct CodedRun {
    codes: Array,
    /// Where its dictionary's values start among those of all the runs, and their number.
    first_value: usize,
    value_count: usize,
}

impl FlatStrings {
    /// Decodes `runs`, end to end.
    pub fn new(dtype: &DType, runs: &[Array], cx: &mut Context) -> Result<Self> {
        let rows = runs.iter().map(Array::len).sum();
        let mut dictionaries: Vec<Array> = Vec::new();
        let mut coded = Vec::with_capacity(runs.len());
        let mut all_values = 0usize;
        for run in runs {
            let (codes, values) = match run.execute_until(Target::Dictionary, cx)? {
                Executed::Dictionary { codes, values } if !codes.dtype().is_nullable() => {
                    (codes, values)
                }
                _ => break,
            };
            let value_count = values.len();
            // The runs of one block follow each other, and mostly have one dictionary.
            if !dictionaries.last().is_some_and(|last| last.is(&values)) {
                all_values = all_values.saturating_add(value_count);
                dictionaries.push(values);
            }
            coded.push(CodedRun {
                codes,
                first_value: all_values - value_count,
                value_count,
            });
        }
        if coded.len() < runs.len() || all_values > rows {
            return Ok(Self::Plain(PackedStrings::new(runs, cx)?));
        }
        let values = PackedStrings::new(&dictionaries, cx)?;
        let every_value: Vec<u32> = (0..all_values as u32).collect();
        Ok(Self::Coded {
            codes: joined_codes(&coded, rows, cx)?,
            shared: values.gather(dtype.clone(), &every_value, cx)?,
            values,
        })
    }

    /// The strings in `rows`, which are in bounds.
    pub fn gather(&self, dtype: DType, rows: &[u32], cx: &mut Context) -> Result<Array> {
        match self {
            Self::Plain(strings) => strings.gather(dtype, rows, cx),
            Self::Coded {
                codes,
                values,
                shared,
            } => {
                let mut own_codes = cx.allocate::<u32>(rows.len())?;
                assert!(gather(codes, rows, &mut own_codes), "a row outside its mix");
                let shared_bytes = values.bytes.len() + SHARED_BYTES_PER_ROW * shared.len();
                if shared_bytes > SHARED_BYTES_PER_ROW * rows.len() {
                    return values.gather(dtype, &own_codes, cx);
                }
                let own_codes = Values::Fixed(own_codes.freeze());
                let own_codes = Canonical::new(PType::U32.into(), rows.len(), None, own_codes)?;
                Array::dict(own_codes.into(), shared.clone())
            }
        }
    }
}

/// The codes of `runs`, which have `rows` rows in all, as indices among the values of all their dictionaries.
fn joined_codes(runs: &[CodedRun], rows: usize, cx: &mut Context) -> Result<BufferMut<u32>> {
    let mut joined = cx.allocate::<u32>(rows)?;
    let mut done = 0;
    for run in runs {
        let run_rows = Selection::from(0..run.codes.len());
        for (_, block) in run_rows.blocks() {
            let codes = &mut joined[done..done + block.len()];
            run.codes.read_as(block, codes, cx)?;
            let (_, greatest) = min_max(codes);
            ensure!(
                (greatest as usize) < run.value_count,
                Corrupt,
                "a code past the end of a dictionary of {}",
                run.value_count
            );
            for code in codes {
                *code += run.first_value as u32;
            }
            done += block.len();
        }
    }
    Ok(joined)
}

impl PackedStrings {
    /// Decodes `arrays`, end to end.
    fn new(arrays: &[Array], cx: &mut Context) -> Result<Self> {
        let rows = arrays.iter().map(Array::len).sum();
        let mut nulls = NullBufferBuilder::new(rows);
        let mut parts = Vec::with_capacity(arrays.len());
        let mut total = 0;
        for array in arrays {
            let (own_nulls, Values::Strings(strings)) = array.execute(cx)?.into_parts() else {
                unreachable!("an array of strings decodes to strings");
            };
            match &own_nulls {
                Some(own_nulls) => nulls.append_buffer(own_nulls),
                None => nulls.append_n_non_nulls(array.len()),
            }
            let (offsets, bytes) = strings.end_to_end(own_nulls.as_ref(), cx)?;
            total += (offsets[array.len()] - offsets[0]) as usize;
            parts.push((offsets, bytes));
        }
        Strings::check_can_pack(total)?;

        let mut offsets = cx.allocate::<i32>(rows + 1)?;
        let mut bytes = cx.allocate::<u8>(total + SHORT_STRING_BYTES)?;
        offsets[0] = 0;
        let mut row = 0;
        for (own_offsets, own_bytes) in parts {
            let len = own_offsets.len() - 1;
            let used = &own_bytes[own_offsets[0] as usize..own_offsets[len] as usize];
            bytes[offsets[row] as usize..][..used.len()].copy_from_slice(used);
            let shift = offsets[row] - own_offsets[0];
            for (end, own_end) in offsets[row + 1..].iter_mut().zip(&own_offsets[1..]) {
                *end = own_end + shift;
            }
            row += len;
        }
        Ok(Self {
            offsets,
            bytes,
            nulls: nulls.finish(),
        })
    }

    /// A copy of the strings in `rows`, which are in bounds and may repeat.
    fn gather(&self, dtype: DType, rows: &[u32], cx: &mut Context) -> Result<Array> {
        let source_offsets = &self.offsets[..];
        let mut starts = cx.allocate::<i32>(rows.len())?;
        let mut offsets = cx.allocate::<i32>(rows.len() + 1)?;
        offsets[0] = 0;
        let mut total = 0;
        for ((&row, start), end) in rows.iter().zip(starts.iter_mut()).zip(&mut offsets[1..]) {
            *start = source_offsets[row as usize];
            total += (source_offsets[row as usize + 1] - *start) as usize;
            *end = total as i32;
        }
        Strings::check_can_pack(total)?;

        let mut bytes = cx.allocate::<u8>(total + SHORT_STRING_BYTES)?;
        copy_strings(&self.bytes, &starts, &offsets, &mut bytes);
        bytes.truncate(total);
        let nulls = self.nulls.as_ref().map(|nulls| {
            let validity = rows.iter().map(|&row| nulls.is_valid(row as usize));
            NullBuffer::from_iter(validity)
        });
        let offsets = offsets.into_values();
        let strings =
            Strings::packed(offsets, bytes.freeze(), dtype.is_utf8(), nulls.as_ref(), cx)?;
        Ok(Canonical::new(dtype, rows.len(), nulls, Values::Strings(strings))?.into())
    }
}

/// Copies the strings that begin at `starts` in `source` to their `offsets` in `out`. Both have spare bytes.
fn copy_strings(source: &[u8], starts: &[i32], offsets: &[i32], out: &mut [u8]) {
    for (&start, place) in starts.iter().zip(offsets.windows(2)) {
        let from = start as usize;
        let to = place[0] as usize;
        let len = (place[1] - place[0]) as usize;
        // The next string overwrites the excess. Without the words, the compiler would make one call of the two copies.
        if len <= SHORT_STRING_BYTES
            && let Some(padded) = source[from..].first_chunk::<SHORT_STRING_BYTES>()
            && let Some(out) = out[to..].first_chunk_mut::<SHORT_STRING_BYTES>()
        {
            let words: [u128; SHORT_STRING_BYTES / size_of::<u128>()] = bytemuck::cast(*padded);
            *out = bytemuck::cast(words);
        } else {
            out[to..][..len].copy_from_slice(&source[from..][..len]);
        }
    }
}
