//! Temporary blocks, which each thread keeps for reuse.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use bytemuck::Pod;

use crate::block::{BLOCK, Line};

/// The bytes in the widest value, a 256-bit decimal.
const WIDEST_VALUE: usize = 32;
const LINES: usize = BLOCK * WIDEST_VALUE / size_of::<Line>();

thread_local! {
    static FREE: RefCell<Vec<Vec<Line>>> = const { RefCell::new(Vec::new()) };
}

/// Temporary room for up to one block. Unlike an array on the stack it is not cleared, and holds arbitrary values.
pub struct Scratch<T> {
    lines: Vec<Line>,
    len: usize,
    element: PhantomData<T>,
}

impl<T: Pod> Scratch<T> {
    /// Room for `len` values, which may take up to 32 KiB. Using a larger one panics.
    #[inline]
    pub fn new(len: usize) -> Self {
        let lines = FREE
            .with_borrow_mut(Vec::pop)
            .unwrap_or_else(|| bytemuck::zeroed_vec(LINES));
        Self {
            lines,
            len,
            element: PhantomData,
        }
    }
}

impl<T> Drop for Scratch<T> {
    #[inline]
    fn drop(&mut self) {
        FREE.with_borrow_mut(|free| free.push(std::mem::take(&mut self.lines)));
    }
}

impl<T: Pod> Deref for Scratch<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        &bytemuck::cast_slice(&self.lines)[..self.len]
    }
}

impl<T: Pod> DerefMut for Scratch<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut bytemuck::cast_slice_mut(&mut self.lines)[..self.len]
    }
}
