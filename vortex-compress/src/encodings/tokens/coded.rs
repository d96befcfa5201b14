//! The array of codes, and decoding it.

use std::sync::{Arc, OnceLock};

use vortex_array::encodings::{Primitive, bounds_at};
use vortex_array::{
    Array, Buffer, Context, DType, Form, PType, Result, Rows, Selection, Strings, ensure, error,
};
use vortex_buffer::Scratch;
use vortex_codec::tokens::SLACK;
use vortex_codec::tokens::fsst::SymbolTable;
use vortex_codec::tokens::onpair::TokenTable;

use crate::encodings::nullability::check_not_nullable;

// The indices of the children.
pub(super) const CODES: usize = 0;
pub(super) const ROW_OFFSETS: usize = 1;
pub(super) const ROW_LENGTHS: usize = 2;
pub(super) const TOKEN_OFFSETS: usize = 3;

/// No code stands for more bytes.
const LONGEST_TOKEN: usize = 16;

/// Strings as FSST or OnPair codes. The children are the codes, each row's offset in them, each row's length, and for
/// OnPair each token's offset.
#[derive(Clone, Debug)]
pub struct Tokens {
    pub(super) buffers: TokenBuffers,
    /// Read and checked when it is first needed.
    table: Arc<OnceLock<CodeTable>>,
}

#[derive(Clone, Debug)]
pub(super) enum TokenBuffers {
    Fsst {
        symbols: Buffer,
        lengths: Buffer,
        /// The bytes of the first child, which is stored as a buffer.
        codes: Buffer,
    },
    OnPair {
        tokens: Buffer,
    },
}

impl TokenBuffers {
    pub fn id(&self) -> &'static str {
        match self {
            Self::Fsst { .. } => "vortex.fsst",
            Self::OnPair { .. } => "vortex.onpair",
        }
    }
}

/// What each code stands for.
#[derive(Debug)]
pub(super) enum CodeTable {
    Fsst(SymbolTable),
    OnPair(TokenTable),
}

impl CodeTable {
    /// One more than the greatest code that its type allows.
    pub fn possible_codes(&self) -> usize {
        match self {
            Self::Fsst(_) => 1 << u8::BITS,
            Self::OnPair(_) => 1 << u16::BITS,
        }
    }

    /// The bytes of a code, if it names a token.
    pub fn token(&self, code: u16) -> Option<&[u8]> {
        match self {
            Self::Fsst(table) => table.symbol(code as u8),
            Self::OnPair(table) => table.token(code),
        }
    }

    /// The codes that every row equal to `value` has, if the table makes them certain.
    pub fn parse(&self, value: &[u8]) -> Option<Vec<u16>> {
        match self {
            Self::Fsst(table) => Some(table.parse(value)?.into_iter().map(u16::from).collect()),
            Self::OnPair(table) => table.parse(value),
        }
    }
}

impl Tokens {
    /// FSST: 8 bytes and a length for each symbol, the codes, and each row's offset in them and decoded length.
    pub fn fsst(
        dtype: DType,
        [symbols, lengths, codes]: [Buffer; 3],
        [row_offsets, row_lengths]: [Array; 2],
    ) -> Result<Array> {
        let code_array = Primitive::of(PType::U8.into(), codes.clone())?;
        let buffers = TokenBuffers::Fsst {
            symbols,
            lengths,
            codes,
        };
        Self::of(dtype, buffers, vec![code_array, row_offsets, row_lengths])
    }

    /// OnPair: the tokens end to end, and the children.
    pub fn onpair(dtype: DType, tokens: Buffer, children: [Array; 4]) -> Result<Array> {
        Self::of(dtype, TokenBuffers::OnPair { tokens }, children.into())
    }

    fn of(dtype: DType, buffers: TokenBuffers, children: Vec<Array>) -> Result<Array> {
        for child in &children {
            check_not_nullable(child, "the codes, offsets and lengths of strings")?;
        }
        let len = children[ROW_LENGTHS].len();
        ensure!(
            dtype.form() == Form::Strings && children[ROW_OFFSETS].len() == len + 1,
            Corrupt,
            "these codes do not make {len} rows of {dtype}"
        );
        let table = Arc::default();
        Ok(Array::new(Self { buffers, table }, dtype, len, children))
    }

    pub(super) fn table(&self, array: &Array, cx: &mut Context) -> Result<&CodeTable> {
        if let Some(table) = self.table.get() {
            return Ok(table);
        }
        let table = match &self.buffers {
            TokenBuffers::Fsst {
                symbols, lengths, ..
            } => SymbolTable::new(&symbols.whole()?, &lengths.whole()?).map(CodeTable::Fsst),
            TokenBuffers::OnPair { tokens } => {
                let offsets = array.child(TOKEN_OFFSETS);
                let offsets = offsets.integers::<u32>((0..offsets.len()).into(), cx)?;
                TokenTable::new(&tokens.whole()?, &offsets).map(CodeTable::OnPair)
            }
        };
        let Some(table) = table else {
            return Err(error!(
                Corrupt,
                "the table of {} is malformed",
                self.buffers.id()
            ));
        };
        Ok(self.table.get_or_init(|| table))
    }

    /// The codes of all the wanted rows are decoded in one go, and the stored lengths then cut the result into rows.
    pub(super) fn decode(
        &self,
        array: &Array,
        rows: Selection<'_>,
        cx: &mut Context,
    ) -> Result<Strings> {
        let mismatch = || {
            let id = self.buffers.id();
            error!(
                Corrupt,
                "the codes of {id} do not give strings of the stated lengths"
            )
        };
        let mut scratch = cx.sibling();
        let places = places_of_codes(array, rows, &mut scratch)?;
        let mut offsets = cx.allocate::<i32>(rows.len() + 1)?;
        let total = sum_lengths(array, rows, &mut offsets, cx)?;
        // The lengths are not trusted with an allocation until the codes could fill it.
        if total > places.len().saturating_mul(LONGEST_TOKEN) {
            return Err(mismatch());
        }
        Strings::check_can_pack(total)?;

        let mut bytes = cx.allocate::<u8>(total + SLACK)?;
        let mut len = 0;
        match self.table(array, cx)? {
            CodeTable::Fsst(table) => {
                // An escape and its byte may lie in two blocks, so these codes are not taken a block at a time.
                let codes = array.child(CODES).execute_rows(places, &mut scratch)?;
                len = table
                    .decode(codes.fixed(), &mut bytes)
                    .ok_or_else(mismatch)?;
            }
            CodeTable::OnPair(table) => {
                for (_, block) in places.selection().blocks() {
                    let mut codes = Scratch::<u16>::new(block.len());
                    array.child(CODES).read_as(block, &mut codes, cx)?;
                    len += table
                        .decode(&codes, &mut bytes[len..])
                        .ok_or_else(mismatch)?;
                }
            }
        }
        if len != total {
            return Err(mismatch());
        }
        bytes.truncate(total);
        let is_utf8 = array.dtype().is_utf8();
        Strings::packed(offsets.into_values(), bytes.freeze(), is_utf8, None, cx)
    }
}

/// The place among the codes at which `row` starts. One row past the last will do.
pub(super) fn first_code_of(array: &Array, row: usize, cx: &mut Context) -> Result<usize> {
    let mut offset = [0u64];
    let offsets = array.child(ROW_OFFSETS);
    offsets.read_as((row..row + 1).into(), &mut offset, cx)?;
    ensure!(
        offset[0] <= array.child(CODES).len() as u64,
        Corrupt,
        "a string starts past its codes"
    );
    Ok(offset[0] as usize)
}

/// The places of the wanted rows' codes.
pub(super) fn places_of_codes(
    array: &Array,
    rows: Selection<'_>,
    cx: &mut Context,
) -> Result<Rows> {
    if let Some(rows) = rows.as_range() {
        let start = first_code_of(array, rows.start, cx)?;
        let end = first_code_of(array, rows.end, cx)?;
        return Ok((start..end.max(start)).into());
    }
    let bounds = bounds_at(array.child(ROW_OFFSETS), rows, array.child(CODES).len(), cx)?;
    let mut places = cx.vec(bounds.iter().map(|[start, end]| end - start).sum())?;
    for &[start, end] in bounds.iter() {
        places.extend(start..end);
    }
    Ok(Rows::from_sorted_unchecked(places))
}

/// Writes the decoded offsets of the wanted rows, and returns their total length, which may be too large for those.
fn sum_lengths(
    array: &Array,
    rows: Selection<'_>,
    offsets: &mut [i32],
    cx: &mut Context,
) -> Result<usize> {
    let mut total = 0;
    offsets[0] = 0;
    for (slots, block) in rows.blocks() {
        let mut lengths = Scratch::<u32>::new(block.len());
        array.child(ROW_LENGTHS).read_as(block, &mut lengths, cx)?;
        for (end, &len) in offsets[1..][slots].iter_mut().zip(lengths.iter()) {
            total += len as usize;
            *end = total as i32;
        }
    }
    Ok(total)
}
