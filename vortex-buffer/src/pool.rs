//! Output memory is recycled: a fresh page costs a fault and a clearing, which together take longer than decoding it.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::sync::{Arc, Mutex};

use arrow_buffer::{ArrowNativeType, ScalarBuffer};
use bytemuck::{Pod, Zeroable};

use crate::{Result, error};

/// The most memory that lies idle. It holds the batches that a scan has in flight on a few threads.
const MOST_IDLE_BYTES: usize = 96 << 20;
/// With more idle buffers of one size than this, another thread's is taken before a new one.
const MOST_SEARCHED: usize = 32;
/// The allocator's own free lists serve smaller sizes as well as a pool would.
const LEAST_POOLED_LINES: usize = 64;

#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub(crate) struct Line([u8; 64]);

// SAFETY: a line is 64 plain bytes without padding.
unsafe impl Zeroable for Line {}
// SAFETY: as above.
unsafe impl Pod for Line {}

struct Pool {
    by_class: Vec<Vec<(Writer, Vec<Line>)>>,
    bytes: usize,
}

// Only ever tried, never waited for: that avoids contention, and a deadlock in the child of a fork.
static POOL: Mutex<Pool> = Mutex::new(Pool {
    by_class: Vec::new(),
    bytes: 0,
});

/// The size class that holds `lines`, and that class's size. There are four classes to each doubling.
fn class_of(lines: usize) -> (usize, usize) {
    let step = lines.ilog2() as usize - 2;
    let steps = lines.div_ceil(1 << step);
    (4 * step + steps, steps << step)
}

/// The thread that last filled a buffer. Its cache still has the lines, and taking them from there is slow.
type Writer = usize;

fn this_writer() -> Writer {
    thread_local!(static PLACE: u8 = const { 0 });
    PLACE.with(|place| std::ptr::from_ref(place).addr())
}

struct Recycled(Vec<Line>, Writer);

impl Recycled {
    fn new(bytes: usize) -> Result<Self> {
        let (mut lines, writer) = (bytes.div_ceil(size_of::<Line>()), this_writer());
        if lines >= LEAST_POOLED_LINES {
            let class;
            (class, lines) = class_of(lines);
            if let Ok(mut pool) = POOL.try_lock()
                && let Some(idle) = pool.by_class.get_mut(class)
                && let Some(at) = idle
                    .iter()
                    .rev()
                    .take(MOST_SEARCHED)
                    .position(|(own, _)| *own == writer)
                    .or((idle.len() > MOST_SEARCHED).then_some(0))
            {
                let (_, found) = idle.remove(idle.len() - 1 - at);
                pool.bytes -= size_of_val(found.as_slice());
                return Ok(Self(found, writer));
            }
        }
        bytemuck::try_zeroed_vec(lines)
            .map(|lines| Self(lines, writer))
            .map_err(|()| error!(Limit, "out of memory for {bytes} bytes"))
    }
}

impl Drop for Recycled {
    fn drop(&mut self) {
        let bytes = size_of_val(self.0.as_slice());
        if self.0.len() < LEAST_POOLED_LINES || bytes > MOST_IDLE_BYTES / 2 {
            return;
        }
        let Ok(mut pool) = POOL.try_lock() else {
            return;
        };
        if pool.bytes + bytes > MOST_IDLE_BYTES {
            // Starting afresh keeps sizes that nobody asks for any more from filling the pool for good.
            *pool = Pool {
                by_class: Vec::new(),
                bytes: 0,
            };
        }
        let (class, _) = class_of(self.0.len());
        if pool.by_class.len() <= class {
            pool.by_class.resize_with(class + 1, Vec::new);
        }
        pool.by_class[class].push((self.1, std::mem::take(&mut self.0)));
        pool.bytes += bytes;
    }
}

/// A writable slice, aligned to 64 bytes, that becomes an Arrow buffer without a copy.
///
/// A new one holds arbitrary values left by earlier use, so write every element that will be kept.
pub struct BufferMut<T> {
    memory: Recycled,
    len: usize,
    element: PhantomData<T>,
}

impl<T: Pod> BufferMut<T> {
    /// Allocates `len` values, outside any budget.
    pub fn new(len: usize) -> Result<Self> {
        Ok(Self {
            memory: Recycled::new(len.saturating_mul(size_of::<T>()))?,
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
        let start = NonNull::from(self.memory.0.as_slice()).cast();
        // SAFETY: the owner keeps the vector, which holds at least this many initialised bytes, alive and unchanged.
        unsafe {
            arrow_buffer::Buffer::from_custom_allocation(
                start,
                self.len * size_of::<T>(),
                Arc::new(self.memory),
            )
        }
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
        &bytemuck::cast_slice(&self.memory.0)[..self.len]
    }
}

impl<T: Pod> DerefMut for BufferMut<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut bytemuck::cast_slice_mut(&mut self.memory.0)[..self.len]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_class_holds_its_sizes_and_is_its_own_class() {
        for lines in LEAST_POOLED_LINES..5000 {
            let (class, size) = class_of(lines);
            assert!((lines..=lines + lines / 4).contains(&size));
            assert_eq!(class_of(size), (class, size));
        }
    }

    #[test]
    fn an_impossible_size_is_an_error() {
        assert!(BufferMut::<u64>::new(usize::MAX / 2).is_err());
    }
}
