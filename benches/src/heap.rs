//! An allocator that can tell the most memory that a job held at once.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicIsize};

use mimalloc::MiMalloc;

/// Counting slows threads down, so it is off while they are timed.
static IS_COUNTING: AtomicBool = AtomicBool::new(false);
/// Bytes, since counting began. Freeing older memory can take this below zero.
static HELD: AtomicIsize = AtomicIsize::new(0);
static PEAK: AtomicIsize = AtomicIsize::new(0);

/// mimalloc, with counts.
pub struct Heap;

impl Heap {
    /// The most bytes that `job` held at once, on all threads.
    pub fn peak_of(job: impl FnOnce()) -> usize {
        HELD.store(0, Relaxed);
        PEAK.store(0, Relaxed);
        IS_COUNTING.store(true, Relaxed);
        job();
        IS_COUNTING.store(false, Relaxed);
        PEAK.load(Relaxed) as usize
    }
}

fn count(change: isize) {
    if IS_COUNTING.load(Relaxed) {
        let held = HELD.fetch_add(change, Relaxed) + change;
        PEAK.fetch_max(held, Relaxed);
    }
}

// SAFETY: each call goes to mimalloc unchanged.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: as above.
        unsafe { MiMalloc.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: as above.
        unsafe { MiMalloc.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count(size as isize - layout.size() as isize);
        // SAFETY: as above.
        unsafe { MiMalloc.realloc(memory, layout, size) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        // SAFETY: as above.
        unsafe { MiMalloc.dealloc(memory, layout) }
    }
}
