//! Memory that a decoder writes its output into.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::sync::Arc;

use arrow_buffer::{ArrowNativeType, ScalarBuffer};
use bytemuck::Pod;

use crate::error::Result;
use crate::memory::Receipt;
use crate::pool::PooledLines;

/// A writable slice, aligned to 64 bytes, that becomes an Arrow buffer without a copy.
///
/// A new one holds arbitrary values left by earlier use, so write every element that will be kept.
pub struct BufferMut<T> {
    memory: PooledLines,
    /// Tells the reservation that paid for the memory when it is freed.
    receipt: Option<Receipt>,
    len: usize,
    element: PhantomData<T>,
}

impl<T: Pod> BufferMut<T> {
    /// Allocates `len` values, outside any budget.
    pub fn new(len: usize) -> Result<Self> {
        Self::with_receipt(len, None)
    }

    pub(crate) fn with_receipt(len: usize, receipt: Option<Receipt>) -> Result<Self> {
        Ok(Self {
            memory: PooledLines::new(len.saturating_mul(size_of::<T>()))?,
            receipt,
            len,
            element: PhantomData,
        })
    }

    /// Keeps the first `len` values.
    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    /// Makes the bytes immutable and shareable.
    pub fn freeze(self) -> arrow_buffer::Buffer {
        let start = NonNull::from(self.memory.lines.as_slice()).cast();
        let bytes = self.len * size_of::<T>();
        let owner = Arc::new((self.memory, self.receipt));
        // SAFETY: the owner keeps the vector, which holds at least this many initialised bytes, alive and unchanged.
        unsafe { arrow_buffer::Buffer::from_custom_allocation(start, bytes, owner) }
    }
}

impl<T: Pod + ArrowNativeType> BufferMut<T> {
    /// Makes the values immutable and shareable.
    pub fn into_values(self) -> ScalarBuffer<T> {
        self.freeze().into()
    }
}

impl<T: Pod> Deref for BufferMut<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        &bytemuck::cast_slice(&self.memory.lines)[..self.len]
    }
}

impl<T: Pod> DerefMut for BufferMut<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut bytemuck::cast_slice_mut(&mut self.memory.lines)[..self.len]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_impossible_size_is_an_error() {
        assert!(BufferMut::<u64>::new(usize::MAX / 2).is_err());
    }
}
