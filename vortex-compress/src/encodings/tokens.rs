//! Strings as codes into a table of tokens: FSST and OnPair.

use std::sync::{Arc, OnceLock};

use vortex_array::encodings::{Primitive, VarBin, bounds_at};
use vortex_array::filter::ValuePredicate;
use vortex_array::{
    Array, Buffer, Canonical, Context, DType, Encoding, Form, Frame, Kind, PType, Result, Rows,
    Selection, Step, Stored, Strings, Values, Wire, ensure, error,
};
use vortex_buffer::Scratch;
use vortex_codec::tokens::{SLACK, fsst, onpair};

use super::nullability::check_not_nullable;

/// With more than one row in this many wanted, decoding all and then picking beats finding each row's codes.
const DENSE: usize = 4;

/// The children are the codes, each row's offset in them, each row's length, and for OnPair each token's offset.
#[derive(Clone, Debug)]
pub struct Tokens {
    source: Source,
    table: Arc<OnceLock<Table>>,
}

#[derive(Clone, Debug)]
enum Source {
    Fsst {
        symbols: Buffer,
        lengths: Buffer,
        codes: Buffer,
    },
    OnPair {
        tokens: Buffer,
    },
}

#[derive(Debug)]
pub(super) enum Table {
    Fsst(fsst::Table),
    OnPair(onpair::Table),
}

#[derive(prost::Message)]
struct FsstMessage {
    #[prost(uint32, tag = "1")]
    lengths_ptype: u32,
    #[prost(uint32, tag = "2")]
    offsets_ptype: u32,
}

#[derive(prost::Message)]
struct OnPairMessage {
    #[prost(uint32, tag = "1")]
    lengths_ptype: u32,
    #[prost(uint32, tag = "3")]
    tokens: u32,
    #[prost(uint64, tag = "4")]
    codes: u64,
    #[prost(uint32, tag = "5")]
    token_offsets_ptype: u32,
    #[prost(uint32, tag = "6")]
    codes_ptype: u32,
    #[prost(uint32, tag = "7")]
    offsets_ptype: u32,
}

impl Tokens {
    /// FSST: 8 bytes and a length for each symbol, the codes, and each row's offset in them and decoded length.
    pub fn fsst(
        dtype: DType,
        [symbols, lengths, codes]: [Buffer; 3],
        rows: [Array; 2],
    ) -> Result<Array> {
        let children = [Primitive::of(PType::U8.into(), codes.clone())?]
            .into_iter()
            .chain(rows)
            .collect();
        Self::of(
            dtype,
            Source::Fsst {
                symbols,
                lengths,
                codes,
            },
            children,
        )
    }

    /// OnPair: the tokens end to end, and the children.
    pub fn onpair(dtype: DType, tokens: Buffer, children: [Array; 4]) -> Result<Array> {
        Self::of(dtype, Source::OnPair { tokens }, children.into())
    }

    fn of(dtype: DType, source: Source, children: Vec<Array>) -> Result<Array> {
        for child in &children {
            check_not_nullable(child, "the codes, offsets and lengths of strings")?;
        }
        let len = children[2].len();
        let fits = dtype.form() == Form::Strings && children[1].len() == len + 1;
        ensure!(
            fits,
            Corrupt,
            "these codes do not make {len} rows of {dtype}"
        );
        Ok(Array::new(
            Self {
                source,
                table: Arc::default(),
            },
            dtype,
            len,
            children,
        ))
    }

    pub(super) fn load_fsst(node: &Stored<'_>) -> Result<Array> {
        let message: FsstMessage = node.message()?;
        let lengths = |index| node.integer_child(index, message.lengths_ptype, false, node.len);
        let of = |codes, rows| {
            Self::fsst(
                node.dtype.clone(),
                [node.buffer(0)?, node.buffer(1)?, codes],
                rows,
            )
        };
        if node.buffer_count() == 3 {
            let offsets = node.integer_child(1, message.offsets_ptype, false, node.len + 1)?;
            return node.with_validity(2, of(node.buffer(2)?, [offsets, lengths(0)?])?);
        }
        let codes = node.child(
            0,
            DType::new(Kind::Binary, node.dtype.is_nullable()),
            node.len,
        )?;
        let bytes = codes
            .encoded_as::<VarBin>()
            .ok_or_else(|| node.fault("has no codes"))?
            .bytes();
        let array = of(bytes.clone(), [codes.child(0).clone(), lengths(1)?])?;
        codes.children()[1..]
            .iter()
            .cloned()
            .try_fold(array, Array::masked)
    }

    pub(super) fn load_onpair(node: &Stored<'_>) -> Result<Array> {
        let message: OnPairMessage = node.message()?;
        node.check(message.tokens <= 1 << 16, "has too many tokens")?;
        let children = [
            node.integer_child(1, message.codes_ptype, false, message.codes as usize)?,
            node.integer_child(2, message.offsets_ptype, false, node.len + 1)?,
            node.integer_child(3, message.lengths_ptype, false, node.len)?,
            node.integer_child(
                0,
                message.token_offsets_ptype,
                false,
                message.tokens as usize + 1,
            )?,
        ];
        node.with_validity(
            4,
            Self::onpair(node.dtype.clone(), node.buffer(0)?, children)?,
        )
    }

    pub(super) fn table(&self, array: &Array, cx: &mut Context) -> Result<&Table> {
        if let Some(table) = self.table.get() {
            return Ok(table);
        }
        let table = match &self.source {
            Source::Fsst {
                symbols, lengths, ..
            } => fsst::Table::new(&symbols.whole()?, &lengths.whole()?).map(Table::Fsst),
            Source::OnPair { tokens } => {
                let offsets = array
                    .child(3)
                    .integers::<u32>((0..array.child(3).len()).into(), cx)?;
                onpair::Table::new(&tokens.whole()?, &offsets).map(Table::OnPair)
            }
        };
        let table =
            table.ok_or_else(|| error!(Corrupt, "the table of {} is malformed", self.id()))?;
        Ok(self.table.get_or_init(|| table))
    }

    /// The place among the codes at which `row` starts. One row past the last will do.
    pub(super) fn offset(array: &Array, row: usize, cx: &mut Context) -> Result<usize> {
        let mut offset = [0u64];
        array
            .child(1)
            .read_as((row..row + 1).into(), &mut offset, cx)?;
        ensure!(
            offset[0] <= array.child(0).len() as u64,
            Corrupt,
            "a string starts past its codes"
        );
        Ok(offset[0] as usize)
    }

    /// The places of the wanted rows' codes.
    fn codes_of(array: &Array, rows: Selection<'_>, cx: &mut Context) -> Result<Rows> {
        if let Some(rows) = rows.as_range() {
            let (start, end) = (
                Self::offset(array, rows.start, cx)?,
                Self::offset(array, rows.end, cx)?,
            );
            return Ok((start..end.max(start)).into());
        }
        let bounds = bounds_at(array.child(1), rows, array.child(0).len(), cx)?;
        let mut places = cx.vec(bounds.iter().map(|[start, end]| end - start).sum())?;
        bounds
            .iter()
            .for_each(|&[start, end]| places.extend(start..end));
        Ok(Rows::from_sorted_unchecked(places))
    }

    fn decode(&self, array: &Array, rows: Selection<'_>, cx: &mut Context) -> Result<Strings> {
        let mut scratch = cx.sibling();
        let (places, mut offsets, mut total) = (
            Self::codes_of(array, rows, &mut scratch)?,
            cx.allocate::<i32>(rows.len() + 1)?,
            0,
        );
        offsets[0] = 0;
        for (slots, block) in rows.blocks() {
            let mut lengths = Scratch::<u32>::new(block.len());
            array.child(2).read_as(block, &mut lengths, cx)?;
            for (end, &len) in offsets[1..][slots].iter_mut().zip(lengths.iter()) {
                total += len as usize;
                *end = total as i32;
            }
        }
        let wrong = || {
            error!(
                Corrupt,
                "the codes of {} do not give strings of the stated lengths",
                self.id()
            )
        };
        if total > places.len().saturating_mul(SLACK) {
            return Err(wrong());
        }
        ensure!(
            total <= Strings::MAX_PACKED_BYTES,
            Limit,
            "{total} bytes of strings do not fit 32-bit offsets"
        );
        let (mut bytes, mut len) = (cx.allocate::<u8>(total + SLACK)?, 0);
        match self.table(array, cx)? {
            Table::Fsst(table) => {
                len = table
                    .decode(
                        array.child(0).execute_rows(places, &mut scratch)?.fixed(),
                        &mut bytes,
                    )
                    .ok_or_else(wrong)?;
            }
            Table::OnPair(table) => {
                for (_, block) in places.selection().blocks() {
                    let mut codes = Scratch::<u16>::new(block.len());
                    array.child(0).read_as(block, &mut codes, cx)?;
                    len += table.decode(&codes, &mut bytes[len..]).ok_or_else(wrong)?;
                }
            }
        }
        if len != total {
            return Err(wrong());
        }
        bytes.truncate(total);
        Strings::packed(
            offsets.into_values(),
            bytes.freeze(),
            array.dtype().is_utf8(),
            None,
            cx,
        )
    }
}

impl Encoding for Tokens {
    fn id(&self) -> &'static str {
        if matches!(self.source, Source::Fsst { .. }) {
            "vortex.fsst"
        } else {
            "vortex.onpair"
        }
    }

    fn wire(&self, array: &Array, _: &mut Context) -> Result<Option<Wire>> {
        let ptype = |index| array.child(index).integer_type().map(|ptype| ptype as u32);
        let in_order = |order: &[usize]| Wire {
            children: order
                .iter()
                .map(|&index| array.child(index).clone())
                .collect(),
            ..Wire::of(array)
        };
        let (offsets_ptype, lengths_ptype) = (ptype(1)?, ptype(2)?);
        let wire = match self.source.clone() {
            Source::Fsst {
                symbols,
                lengths,
                codes,
            } => {
                let wire = in_order(&[2, 1]).message(&FsstMessage {
                    lengths_ptype,
                    offsets_ptype,
                });
                wire.buffer(symbols, 8).buffer(lengths, 1).buffer(codes, 1)
            }
            Source::OnPair { tokens } => {
                in_order(&[3, 0, 1, 2])
                    .buffer(tokens, 8)
                    .message(&OnPairMessage {
                        lengths_ptype,
                        tokens: array.child(3).len() as u32 - 1,
                        codes: array.child(0).len() as u64,
                        token_offsets_ptype: ptype(3)?,
                        codes_ptype: ptype(0)?,
                        offsets_ptype,
                    })
            }
        };
        Ok(Some(wire.validity_last()))
    }

    fn execute(&self, frame: &mut Frame<'_>) -> Result<Step> {
        let (rows, span) = (frame.rows.selection(), frame.rows.selection().span());
        if rows.len() == span.len() || rows.len() * DENSE < span.len() {
            let strings = self.decode(frame.array, rows, frame.cx)?;
            return frame.finish(None, Values::Strings(strings));
        }
        let all = Values::Strings(self.decode(frame.array, span.clone().into(), frame.cx)?);
        let all = Canonical::new(frame.array.dtype().clone(), span.len(), None, all)?;
        Ok(Step::Become(all.into(), frame.rows.within(span)))
    }

    fn matches(
        &self,
        array: &Array,
        test: &ValuePredicate,
        _: &mut Context,
    ) -> Result<Option<Array>> {
        Ok(super::token_search::matches(array, test))
    }
}
