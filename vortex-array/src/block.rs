//! Reading fixed-width values a block at a time.

use arrow_buffer::{Buffer, NullBuffer};
use bytemuck::{Pod, cast_slice, cast_slice_mut};
use vortex_buffer::{BLOCK, BufferMut, Mask, Result, Scratch, Selection, Valid, ensure, error};
use vortex_codec::{Integer, bits, gather::gather, vectorized};

use crate::builder::NullsBuilder;
use crate::execute::MAX_FUSED_DEPTH;
use crate::{
    Array, Canonical, Context, Encoding, PType, Values, with_cell, with_integer, with_word,
};

/// With more than one row in this many wanted, a cascade decodes a range faster than it finds each row.
const DENSE: usize = 4;

impl Array {
    fn check_block(&self, rows: Selection<'_>, bytes: usize) -> Result<()> {
        let fits = rows.len() <= BLOCK
            && self
                .dtype()
                .width()
                .is_some_and(|width| width * rows.len() == bytes);
        ensure!(
            fits,
            Invalid,
            "{} rows of {} do not make a block of {bytes} bytes",
            rows.len(),
            self.dtype()
        );
        self.check_rows(rows.span())
    }

    /// Decodes up to a block of rows into `out`, which has one value of the type's [width](crate::DType::width) for
    /// each, at that width's alignment. Values at null rows are arbitrary.
    #[inline]
    pub fn read<T: Pod>(
        &self,
        rows: Selection<'_>,
        out: &mut [T],
        cx: &mut Context,
    ) -> Result<Valid> {
        let out = cast_slice_mut(out);
        self.check_block(rows, out.len())?;
        match self.depth() {
            _ if rows.is_empty() => Ok(None),
            1..=MAX_FUSED_DEPTH
                if (rows.len() + 1..DENSE * rows.len()).contains(&rows.span().len()) =>
            {
                self.read_dense(rows, out, cx)
            }
            0..=MAX_FUSED_DEPTH => self.encoding().read(self, rows, out, cx),
            _ => read_by_executing(self, rows, out, cx),
        }
    }

    /// Decodes the rows between the wanted ones too, and then picks.
    fn read_dense(&self, rows: Selection<'_>, out: &mut [u8], cx: &mut Context) -> Result<Valid> {
        let (width, mut valid) = (out.len() / rows.len(), None);
        for (block, slots, own) in rows.by_stored_block() {
            let (span, out) = (own.span(), &mut out[slots.start * width..slots.end * width]);
            let (mut all, own) = (
                Scratch::<u8>::new(span.len() * width),
                own.counted_from(span.start),
            );
            if let Some(mask) = self.encoding().read(
                self,
                Selection::from(span).shifted(block * BLOCK),
                &mut all,
                cx,
            )? {
                valid
                    .get_or_insert(Mask::ALL)
                    .put(slots, &Mask::from_bitmap(mask.bytes(), own));
            }
            with_cell!(width, Cell => own.copy::<Cell>(cast_slice(&all), cast_slice_mut(out)));
        }
        Ok(valid)
    }

    /// [`Array::read`] for bools, as bits.
    pub fn read_bits(&self, rows: Selection<'_>, cx: &mut Context) -> Result<(Mask, Valid)> {
        self.check_block(rows, rows.len())?;
        match self.depth() {
            0..=MAX_FUSED_DEPTH if !rows.is_empty() => self.encoding().read_bits(self, rows, cx),
            _ => read_bits_as_bytes(self, rows, cx),
        }
    }

    /// The type of an integer array.
    pub fn integer_type(&self) -> Result<PType> {
        let ptype = self.dtype().ptype().filter(|ptype| !ptype.is_float());
        ptype.ok_or_else(|| error!(Corrupt, "{} where integers belong", self.dtype()))
    }

    /// [`Array::read`] for integers of any type, converted as by `as`.
    pub fn read_as<T: Integer>(
        &self,
        rows: Selection<'_>,
        out: &mut [T],
        cx: &mut Context,
    ) -> Result<Valid> {
        let ptype = self.integer_type()?;
        if ptype.width() == size_of::<T>() {
            return self.read(rows, out, cx);
        }
        with_integer!(ptype, Stored => {
            let mut stored = Scratch::<Stored>::new(rows.len().min(BLOCK));
            let valid = self.read(rows, &mut stored, cx)?;
            let stored = &*stored;
            vectorized!(out.iter_mut().zip(stored).for_each(|(out, value)| *out = T::truncate(value.widen())));
            Ok(valid)
        })
    }

    /// Any number of rows of an integer array, converted as by `as`. Nulls are ignored.
    pub fn integers<T: Integer>(
        &self,
        rows: Selection<'_>,
        cx: &mut Context,
    ) -> Result<BufferMut<T>> {
        let mut out = cx.allocate(rows.len())?;
        for (slots, block) in rows.blocks() {
            self.read_as(block, &mut out[slots], cx)?;
        }
        Ok(out)
    }

    /// The rows that are true, for a bool array. Null counts as false.
    pub fn trues(
        &self,
        rows: Selection<'_>,
        cx: &mut Context,
    ) -> Result<arrow_buffer::BooleanBuffer> {
        let decoded = self.execute_rows(rows.to_rows(), cx)?;
        match (decoded.values(), decoded.nulls()) {
            (Values::Bool(bits), None) => Ok(bits.clone()),
            (Values::Bool(bits), Some(nulls)) => Ok(bits & nulls.inner()),
            _ => Err(error!(Invalid, "{} where bools belong", self.dtype())),
        }
    }

    /// All rows decoded for random access. The result is remembered, so a dictionary is decoded once.
    pub fn cells(&self, cx: &mut Context) -> Result<&Cells> {
        if let Some(cells) = self.cached_cells().get() {
            return Ok(cells);
        }
        let cells = Cells::new(self.execute(cx)?, cx)?;
        Ok(self.cached_cells().get_or_init(|| Box::new(cells)))
    }
}

pub(crate) fn read_by_executing(
    array: &Array,
    rows: Selection<'_>,
    out: &mut [u8],
    cx: &mut Context,
) -> Result<Valid> {
    // The copy is gone again on return, so it is not added to the caller's account.
    let decoded = array.execute_rows(rows.to_rows(), &mut cx.sibling())?;
    decoded.read(array, (0..rows.len()).into(), out, cx)
}

pub(crate) fn read_bits_as_bytes(
    array: &Array,
    rows: Selection<'_>,
    cx: &mut Context,
) -> Result<(Mask, Valid)> {
    let (mut bytes, mut mask) = (Scratch::<u8>::new(rows.len()), Mask::NONE);
    let valid = array.read(rows, &mut bytes, cx)?;
    bits::mark(&bytes, &mut mask.0, |byte| byte != 0);
    Ok((mask, valid))
}

/// [`Encoding::read`] for an encoding that has its own [`Encoding::read_bits`].
pub(crate) fn read_bytes_as_bits(
    array: &Array,
    rows: Selection<'_>,
    out: &mut [u8],
    cx: &mut Context,
) -> Result<Valid> {
    let (mask, valid) = array.encoding().read_bits(array, rows, cx)?;
    bits::spread(mask.bytes(), out);
    Ok(valid)
}

/// The validity of one block of rows.
pub(crate) fn valid_at(nulls: Option<&NullBuffer>, rows: Selection<'_>) -> Valid {
    nulls.map(|nulls| Mask::from_bitmap(nulls.validity(), rows.shifted(nulls.offset())))
}

/// Decoded values in cells of one size, for lookup by code: numbers as they are, bools as bytes, strings as views,
/// and lists as a start and an end.
#[derive(Debug)]
pub struct Cells {
    canonical: Canonical,
    bytes: Buffer,
    width: usize,
}

impl Cells {
    pub(crate) fn new(mut canonical: Canonical, cx: &mut Context) -> Result<Self> {
        let len = canonical.len();
        let (bytes, width) = match canonical.values() {
            Values::Fixed(bytes) => (bytes.clone(), canonical.dtype().width().unwrap_or(1)),
            Values::Strings(strings) => {
                let strings = strings.to_views(cx)?;
                let views = strings.views(cx)?.0.into_inner();
                canonical = canonical.with_values(Values::Strings(strings));
                (views, 16)
            }
            Values::List(lists) => {
                let mut cells = cx.allocate::<[usize; 2]>(len)?;
                for (cell, range) in cells.iter_mut().zip(lists.ranges().iter()) {
                    *cell = [range.start, range.end];
                }
                (cells.freeze(), 16)
            }
            values => {
                let mut cells = cx.allocate::<u8>(len)?;
                match values {
                    Values::Bool(values) => bits::spread(&values.sliced(), &mut cells),
                    _ => cells.fill(0),
                }
                (cells.freeze(), 1)
            }
        };
        Ok(Self {
            canonical,
            bytes,
            width,
        })
    }

    /// The values.
    pub fn canonical(&self) -> &Canonical {
        &self.canonical
    }

    /// Writes the cell of each code in one block of `codes`. A row is null where its code or its value is.
    pub fn look_up(
        &self,
        codes: &Array,
        rows: Selection<'_>,
        out: &mut [u8],
        cx: &mut Context,
    ) -> Result<Valid> {
        with_word!(codes.integer_type()?.width(), Code => {
            let mut block = Scratch::<Code>::new(rows.len());
            let valid = codes.read(rows, &mut block, cx)?;
            let mut found = |block: &[Code]| {
                with_cell!(self.width, Cell => gather::<Cell, Code>(cast_slice(&self.bytes), block, cast_slice_mut(out)))
            };
            if !found(&block) {
                // Codes at null rows may be anything.
                let nulls = !valid.unwrap_or(Mask::ALL);
                nulls.ones(rows.len()).for_each(|slot| block[slot] = 0);
                if nulls.ones(rows.len()).count() == rows.len() {
                    out.fill(0);
                    return Ok(valid);
                }
                ensure!(found(&block), Corrupt, "a code past the end of a dictionary of {}", self.canonical.len());
            }
            let values_valid = self.canonical.nulls().map(|nulls| valid_codes(nulls, &block));
            Ok(Mask::both(valid, values_valid))
        })
    }

    /// [`Cells::look_up`] for any number of rows.
    pub(crate) fn look_up_all(
        &self,
        codes: &Array,
        rows: Selection<'_>,
        cx: &mut Context,
    ) -> Result<(Buffer, Option<NullBuffer>)> {
        let mut out = cx.allocate::<u8>(rows.len().saturating_mul(self.width))?;
        let mut nulls = NullsBuilder::new(rows.len());
        for (slots, block) in rows.blocks() {
            let valid = self.look_up(
                codes,
                block,
                &mut out[slots.start * self.width..slots.end * self.width],
                cx,
            )?;
            nulls.append_block(valid, block.len(), cx)?;
        }
        Ok((out.freeze(), nulls.finish()))
    }
}

/// Which codes, all in range, name a valid value.
fn valid_codes<C: Integer>(nulls: &NullBuffer, codes: &[C]) -> Mask {
    // A dictionary nearly always has just one null, and that takes only a comparison.
    if nulls.null_count() == 1 {
        let null = nulls
            .valid_slices()
            .next()
            .filter(|&(start, _)| start == 0)
            .map_or(0, |(_, end)| end as u64);
        if C::truncate(null).widen() == null {
            let (mut mask, null) = (Mask::NONE, C::truncate(null));
            bits::mark(codes, &mut mask.0, move |code| code != null);
            return mask;
        }
    }
    Mask::from_fn(codes.len(), |slot| {
        nulls.is_valid(codes[slot].widen() as usize)
    })
}
