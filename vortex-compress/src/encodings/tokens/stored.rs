//! The stored forms of FSST and OnPair. Each orders its children in its own way, and ends with the validity.

use vortex_array::encodings::VarBin;
use vortex_array::{Array, DType, Kind, Result, Stored, Wire};

use super::coded::{CODES, ROW_LENGTHS, ROW_OFFSETS, TOKEN_OFFSETS, TokenBuffers, Tokens};

/// The format's limit on an OnPair dictionary.
const MOST_TOKENS: u32 = 1 << 16;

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
    pub(in crate::encodings) fn load_fsst(node: &Stored<'_>) -> Result<Array> {
        let message: FsstMessage = node.message()?;
        if node.buffer_count() != 3 {
            return Self::load_older_fsst(node, &message);
        }
        let lengths = node.integer_child(0, message.lengths_ptype, false, node.len)?;
        let offsets = node.integer_child(1, message.offsets_ptype, false, node.len + 1)?;
        let buffers = [node.buffer(0)?, node.buffer(1)?, node.buffer(2)?];
        let array = Self::fsst(node.dtype.clone(), buffers, [offsets, lengths])?;
        node.with_validity(2, array)
    }

    /// The form with two buffers, whose first child has the codes, their offsets and the validity as plain binary.
    fn load_older_fsst(node: &Stored<'_>, message: &FsstMessage) -> Result<Array> {
        let binary = DType::new(Kind::Binary, node.dtype.is_nullable());
        let rows = node.child(0, binary, node.len)?;
        let Some(codes) = rows.encoded_as::<VarBin>() else {
            return Err(node.fault("has no codes"));
        };
        let offsets = rows.child(0).clone();
        let lengths = node.integer_child(1, message.lengths_ptype, false, node.len)?;
        let buffers = [node.buffer(0)?, node.buffer(1)?, codes.bytes().clone()];
        let array = Self::fsst(node.dtype.clone(), buffers, [offsets, lengths])?;
        match rows.children().get(1) {
            Some(validity) => array.masked(validity.clone()),
            None => Ok(array),
        }
    }

    pub(in crate::encodings) fn load_onpair(node: &Stored<'_>) -> Result<Array> {
        let message: OnPairMessage = node.message()?;
        node.check(message.tokens <= MOST_TOKENS, "has too many tokens")?;
        let child = |index, ptype, len| node.integer_child(index, ptype, false, len);
        let token_offsets = child(0, message.token_offsets_ptype, message.tokens as usize + 1)?;
        let codes = child(1, message.codes_ptype, message.codes as usize)?;
        let offsets = child(2, message.offsets_ptype, node.len + 1)?;
        let lengths = child(3, message.lengths_ptype, node.len)?;
        let children = [codes, offsets, lengths, token_offsets];
        let array = Self::onpair(node.dtype.clone(), node.buffer(0)?, children)?;
        node.with_validity(4, array)
    }

    pub(super) fn stored_form(&self, array: &Array) -> Result<Wire> {
        let ptype = |index| array.child(index).integer_type().map(|ptype| ptype as u32);
        let with_children = |order: &[usize]| Wire {
            children: order
                .iter()
                .map(|&index| array.child(index).clone())
                .collect(),
            ..Wire::of(array)
        };
        let wire = match self.buffers.clone() {
            TokenBuffers::Fsst {
                symbols,
                lengths,
                codes,
            } => {
                let message = FsstMessage {
                    lengths_ptype: ptype(ROW_LENGTHS)?,
                    offsets_ptype: ptype(ROW_OFFSETS)?,
                };
                with_children(&[ROW_LENGTHS, ROW_OFFSETS])
                    .message(&message)
                    .buffer(symbols, 8)
                    .buffer(lengths, 1)
                    .buffer(codes, 1)
            }
            TokenBuffers::OnPair { tokens } => {
                let message = OnPairMessage {
                    lengths_ptype: ptype(ROW_LENGTHS)?,
                    tokens: array.child(TOKEN_OFFSETS).len() as u32 - 1,
                    codes: array.child(CODES).len() as u64,
                    token_offsets_ptype: ptype(TOKEN_OFFSETS)?,
                    codes_ptype: ptype(CODES)?,
                    offsets_ptype: ptype(ROW_OFFSETS)?,
                };
                with_children(&[TOKEN_OFFSETS, CODES, ROW_OFFSETS, ROW_LENGTHS])
                    .message(&message)
                    .buffer(tokens, 8)
            }
        };
        Ok(wire.validity_last())
    }
}
