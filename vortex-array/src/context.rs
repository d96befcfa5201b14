//! Where decoding gets its memory, and what stops it from taking too much.

use std::sync::Arc;

use bytemuck::Pod;
use vortex_buffer::{BufferMut, MemoryBudget, Reservation, Result, error};

/// The most memory that one call gets from a [`Context`], unless that was made with another limit.
pub const MAX_DECODED_BYTES: usize = 4 << 30;

/// The source of memory for decoding. One context serves any number of calls.
///
/// A few stored bytes can stand for any number of rows, so memory is charged before it is allocated, in two ways:
///
/// - The **limit** is for one call, such as [`Array::execute`](crate::Array::execute), with all that it calls in turn.
/// - The **budget**, if there is one, is for all the calls together. Decoded buffers that have been dropped go back to
///   it when the next call starts. All else, such as lists of chunks, goes back when the context is dropped.
///
/// ```
/// use vortex_array::{Array, Context, ErrorKind, PType};
///
/// let mut cx = Context::new(None, 10_000);
/// for _ in 0..100 {
///     Array::counting(PType::U64, 1000)?.execute(&mut cx)?;
/// }
/// let too_large = Array::counting(PType::U64, 2000)?.execute(&mut cx);
/// assert_eq!(too_large.unwrap_err().kind(), ErrorKind::Limit);
/// # Ok::<(), vortex_array::Error>(())
/// ```
#[derive(Debug)]
pub struct Context {
    memory: Reservation,
    /// Whether a call is under way, of which any further one is a part.
    in_call: bool,
}

impl Default for Context {
    fn default() -> Self {
        Self::new(None, MAX_DECODED_BYTES)
    }
}

impl Context {
    /// A context that charges `budget` before each allocation, and refuses one call more than `limit` bytes.
    pub fn new(budget: Option<Arc<dyn MemoryBudget>>, limit: usize) -> Self {
        Self {
            memory: Reservation::new(budget, limit),
            in_call: false,
        }
    }

    /// A fresh context with the same budget and limit, for scratch memory or another thread. If it is made during a
    /// call, all its life counts as one call.
    pub fn sibling(&self) -> Self {
        Self {
            memory: self.memory.sibling(),
            in_call: self.in_call,
        }
    }

    /// Runs `work` as one call: all that it asks for counts together against the limit. Use it around a loop whose
    /// length comes from stored data, and whose results are kept.
    #[inline]
    pub fn as_one_call<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        // Most calls are inner ones, and returning their result at once spares a copy of it.
        if self.in_call {
            return work(self);
        }
        self.in_call = true;
        self.memory.reset_limit();
        self.memory.release_freed();
        let result = work(self);
        self.in_call = false;
        self.memory.reset_limit();
        result
    }

    /// Charges for memory that the caller is about to allocate. Charges between two calls count together.
    pub fn charge(&mut self, bytes: usize) -> Result<()> {
        self.memory.grow(bytes)
    }

    /// Charges for `len` values and allocates them. They hold arbitrary values.
    pub fn allocate<T: Pod>(&mut self, len: usize) -> Result<BufferMut<T>> {
        self.as_one_call(|cx| cx.memory.allocate(len))
    }

    /// Charges for an empty vector with room for `len` values, and allocates it.
    pub fn vec<T>(&mut self, len: usize) -> Result<Vec<T>> {
        self.as_one_call(|cx| cx.charge(len.saturating_mul(size_of::<T>())))?;
        let mut vec = Vec::new();
        vec.try_reserve_exact(len)
            .map_err(|_| error!(Limit, "out of memory for {len} values"))?;
        Ok(vec)
    }
}
