//! The units in which memory is laid out and values are decoded.
#![allow(unsafe_code)]

use bytemuck::{Pod, Zeroable};

/// Values are decoded this many at a time, so that a block stays in the first-level cache.
pub const BLOCK: usize = 1024;

/// A cache line. A vector of them is aligned for any type of value, as Arrow recommends.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub(crate) struct Line([u8; 64]);

// SAFETY: a line is 64 plain bytes without padding.
unsafe impl Zeroable for Line {}
// SAFETY: as above.
unsafe impl Pod for Line {}
