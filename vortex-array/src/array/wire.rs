//! One node of an array on its way to being stored.

use vortex_buffer::{Buffer, Result};

use super::Array;
use crate::context::Context;
use crate::flat;

impl Array {
    /// The top node as it is stored. An encoding without a stored form, or too deep to store, is decoded.
    pub fn wire(&self, cx: &mut Context) -> Result<Wire> {
        cx.as_one_call(|cx| {
            // A node may fold its child's stored form into its own, by a call, so the depth is checked first.
            if (self.depth() as usize) < flat::MAX_DEPTH
                && let Some(wire) = self.encoding().wire(self, cx)?
            {
                return Ok(wire);
            }
            Self::from(self.execute(cx)?).wire(cx)
        })
    }
}

/// Where a stored node has room for a validity child.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ValiditySlot {
    /// Nowhere.
    #[default]
    None,
    /// Before the other children.
    First,
    /// After them.
    Last,
}

/// A node as it is stored.
#[derive(Clone, Debug, Default)]
pub struct Wire {
    /// The encoding's name.
    pub id: &'static str,
    /// Its parameters.
    pub metadata: Vec<u8>,
    /// Its buffers, each with the alignment that other readers need for it.
    pub buffers: Vec<(Buffer, usize)>,
    /// Its children. Neither their dtypes nor their lengths are stored.
    pub children: Vec<Array>,
    /// Where nulls that are laid over this node can be folded into it.
    pub validity: ValiditySlot,
    /// The metadata field in which patches that are laid over this node can be folded into it.
    pub patches_field: Option<u32>,
}

impl Wire {
    /// A node with the id and the children of `array`.
    pub fn of(array: &Array) -> Self {
        Self {
            id: array.encoding().id(),
            children: array.children().to_vec(),
            ..Self::default()
        }
    }

    /// Sets the metadata to a protobuf message.
    pub fn message(self, message: &impl prost::Message) -> Self {
        Self {
            metadata: message.encode_to_vec(),
            ..self
        }
    }

    /// Adds a buffer.
    pub fn buffer(mut self, buffer: Buffer, alignment: usize) -> Self {
        self.buffers.push((buffer, alignment));
        self
    }

    /// Says that the node's last child may be its validity.
    pub fn validity_last(self) -> Self {
        Self {
            validity: ValiditySlot::Last,
            ..self
        }
    }
}
