//! From values to the entries of an index. The hashes are in files, so they can never change.

use std::ops::Range;

use arrow_buffer::ScalarBuffer;
use vortex_array::arrow::is_uuid;
use vortex_array::{Array, Canonical, Context, DType, Form, PType, Result, Values, error};
use vortex_expr::ListedValue;
use xxhash_rust::xxh3::xxh3_64;

use super::shape::IndexShape;

/// Entries are first shared out by this many leading bits of their hashes. A shard of a part then sorts in cache.
const SHARD_BITS: u32 = 8;
pub(super) const SHARDS: usize = 1 << SHARD_BITS;
/// What an entry takes in the finished part, rounded up.
pub(super) const STORED_ENTRY_BYTES: usize = 4;
const UUID_BYTES: usize = 16;

/// Whether a column of this type can have an index. Times are stored as integers.
pub fn can_index(dtype: &DType) -> bool {
    let is_integer = dtype.ptype().is_some_and(|ptype| !ptype.is_float());
    is_integer || dtype.form() == Form::Strings || is_uuid(dtype)
}

#[inline]
fn hash_of_bytes(bytes: &[u8]) -> u32 {
    (xxh3_64(bytes) >> u32::BITS) as u32
}

/// The finalizer of MurmurHash3, less its last step, which changes only lower bits. It depends on the value, and not on
/// the width or the sign of its type.
#[inline]
fn hash_of_integer(value: impl Into<i128>) -> u32 {
    let mut bits = value.into() as u64;
    bits = (bits ^ bits >> 33).wrapping_mul(0xff51_afd7_ed55_8ccd);
    bits = (bits ^ bits >> 33).wrapping_mul(0xc4ce_b9fe_1a85_ec53);
    (bits >> u32::BITS) as u32
}

/// The hash that `value` has in a column whose numbers are read as `factor` times what is stored, if it can be there.
pub(crate) fn hash_of_listed(value: &ListedValue<'_>, factor: i128) -> Option<u32> {
    match value {
        ListedValue::Bytes(bytes) => Some(hash_of_bytes(bytes)),
        ListedValue::Number(number) => {
            let number = number.to_i128()?;
            (number % factor == 0).then(|| hash_of_integer(number / factor))
        }
    }
}

/// A hash, and the number of a granule in its part.
pub(super) type Entry = [u32; 2];

/// The entries of some neighbouring rows of one part, shard by shard.
pub struct HashedRows {
    pub(super) rows: usize,
    entries: ScalarBuffer<u32>,
    /// Where each shard starts, and then where the last one ends.
    starts: Vec<u32>,
    _charge: Context,
}

impl HashedRows {
    /// The values of `array`, which starts at `first_row` of its file, cut where a part ends.
    pub fn of(
        array: &Array,
        first_row: usize,
        shape: &IndexShape,
        cx: &Context,
    ) -> Result<Vec<Self>> {
        let mut pieces = Vec::new();
        let mut done = 0;
        while done < array.len() {
            let row_in_part = (first_row + done) % shape.part_rows;
            let rows = (shape.part_rows - row_in_part).min(array.len() - done);
            let scratch = &mut cx.sibling();
            let values = array.slice(done..done + rows)?.execute(scratch)?;
            let mut hashes = scratch.allocate(rows - values.null_count())?;
            let hasher = RowHasher {
                values: &values,
                hashes: &mut hashes,
            };
            hasher.hash(scratch)?;
            let granule_bits = shape.granule_bits;
            let granule_of = move |row: usize| ((row_in_part + row) >> granule_bits) as u32;
            pieces.push(match values.nulls() {
                None => Self::shared_out(rows, &hashes, (0..rows).map(granule_of), cx)?,
                Some(nulls) => {
                    Self::shared_out(rows, &hashes, nulls.valid_indices().map(granule_of), cx)?
                }
            });
            done += rows;
        }
        Ok(pieces)
    }

    /// Within a shard, the entries keep their order.
    fn shared_out(
        rows: usize,
        hashes: &[u32],
        granules: impl Iterator<Item = u32>,
        cx: &Context,
    ) -> Result<Self> {
        // The part is paid for now, when a refusal can still make the writer's jobs wait for each other.
        let mut charge = cx.sibling();
        charge.charge(hashes.len() * STORED_ENTRY_BYTES)?;
        let mut kept = charge.allocate(2 * hashes.len())?;
        // Scattered writes are quick only to memory that is in cache, as the last job's scratch still is.
        let scratch_charge = &mut cx.sibling();
        let mut scratch = scratch_charge.allocate(2 * hashes.len())?;
        let (entries, _) = scratch.as_chunks_mut();
        let shard_of = |hash: u32| (hash >> (u32::BITS - SHARD_BITS)) as usize;
        let mut places = [0; SHARDS];
        for &hash in hashes {
            places[shard_of(hash)] += 1;
        }
        counts_to_starts(&mut places);
        for (&hash, granule) in hashes.iter().zip(granules) {
            let place = &mut places[shard_of(hash)];
            entries[*place as usize] = [hash, granule];
            *place += 1;
        }
        kept.copy_from_slice(&scratch);
        Ok(Self {
            rows,
            entries: kept.into_values(),
            starts: [&[0], &places[..]].concat(),
            _charge: charge,
        })
    }

    pub(super) fn in_shards(&self, shards: Range<usize>) -> &[Entry] {
        let (entries, _) = self.entries.as_chunks();
        &entries[self.starts[shards.start] as usize..self.starts[shards.end] as usize]
    }
}

/// Turns the sizes of groups into the places at which they start, and gives their sum.
pub(super) fn counts_to_starts(counts: &mut [u32]) -> usize {
    let mut start = 0;
    for count in counts {
        start += std::mem::replace(count, start);
    }
    start as usize
}

/// Hashes each value that is not null.
struct RowHasher<'a> {
    values: &'a Canonical,
    hashes: &'a mut [u32],
}

impl RowHasher<'_> {
    fn hash(self, cx: &mut Context) -> Result<()> {
        let values = self.values;
        match (values.values(), values.dtype().ptype()) {
            (Values::Strings(strings), _) => self.fill(|row| hash_of_bytes(strings.get(row))),
            (Values::FixedList(elements), _) if is_uuid(values.dtype()) => {
                let bytes = elements.execute(cx)?;
                let (uuids, _) = bytes.try_fixed::<u8>()?.as_chunks::<UUID_BYTES>();
                self.fill(|row| hash_of_bytes(&uuids[row]));
            }
            (_, Some(PType::I8)) => self.fill_with_integers::<i8>(values.fixed_unchecked()),
            (_, Some(PType::I16)) => self.fill_with_integers::<i16>(values.fixed_unchecked()),
            (_, Some(PType::I32)) => self.fill_with_integers::<i32>(values.fixed_unchecked()),
            (_, Some(PType::U8)) => self.fill_with_integers::<u8>(values.fixed_unchecked()),
            (_, Some(PType::U16)) => self.fill_with_integers::<u16>(values.fixed_unchecked()),
            (_, Some(PType::U32)) => self.fill_with_integers::<u32>(values.fixed_unchecked()),
            (_, Some(PType::I64 | PType::U64)) => {
                self.fill_with_integers::<u64>(values.fixed_unchecked());
            }
            _ => return Err(error!(Invalid, "{} cannot be indexed", values.dtype())),
        }
        Ok(())
    }

    fn fill_with_integers<T: Copy + Into<i128>>(self, integers: &[T]) {
        self.fill(|row| hash_of_integer(integers[row]));
    }

    fn fill(self, hash_of_row: impl Fn(usize) -> u32) {
        match self.values.nulls() {
            None => {
                for (row, hash) in self.hashes.iter_mut().enumerate() {
                    *hash = hash_of_row(row);
                }
            }
            Some(nulls) => {
                for (row, hash) in nulls.valid_indices().zip(self.hashes) {
                    *hash = hash_of_row(row);
                }
            }
        }
    }
}
