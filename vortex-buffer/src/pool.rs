//! Output memory is recycled: a fresh page costs a fault and a clearing, which together take longer than decoding it.
//!
//! Idle buffers are kept in shards, by the thread that last filled them. A shard's lock is only ever tried, never
//! waited for: the child of a fork may inherit a lock that nobody will release. Missing the pool only costs time.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use crate::block::Line;
use crate::error;
use crate::error::Result;

/// The most memory that lies idle. It holds the batches that a scan has in flight on a few threads.
const MOST_IDLE_BYTES: usize = 96 << 20;
/// With more idle buffers of one size than this in a shard, another thread's is taken before a new one.
const MOST_SEARCHED: usize = 32;
/// The allocator's own free lists serve smaller sizes as well as a pool would.
const LEAST_POOLED_LINES: usize = 64;
/// From 32 KiB on, clearing a new buffer takes longer than looking through all the shards for one.
const LEAST_STOLEN_LINES: usize = 512;
/// About one for each core of a large machine.
const SHARDS: usize = 64;

static POOL: Pool = Pool::new(MOST_IDLE_BYTES);

/// Sizes are rounded up to four classes in each doubling, so that a buffer serves many and wastes at most a quarter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct SizeClass {
    index: usize,
    lines: usize,
}

impl SizeClass {
    fn holding(lines: usize) -> Self {
        // A step is a quarter of the power of two below.
        let step_exponent = lines.ilog2() as usize - 2;
        let steps = lines.div_ceil(1 << step_exponent);
        Self {
            index: 4 * step_exponent + steps,
            lines: steps << step_exponent,
        }
    }
}

/// The thread that last filled a buffer. Its cache still has the lines, and taking them from there is slow.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Owner(usize);

impl Owner {
    /// A thread is known by the address of a variable of its own.
    fn this_thread() -> Self {
        thread_local!(static PLACE: u8 = const { 0 });
        Self(PLACE.with(|place| std::ptr::from_ref(place).addr()))
    }

    /// The addresses of threads differ only in their middle bits, which Fibonacci hashing spreads.
    fn shard(self) -> usize {
        const GOLDEN_RATIO: usize = 0x9E37_79B9_7F4A_7C15;
        self.0.wrapping_mul(GOLDEN_RATIO) >> (usize::BITS - SHARDS.ilog2())
    }
}

struct IdleBuffer {
    lines: Vec<Line>,
    owner: Owner,
    /// The pool's clock when it came back.
    since: u64,
}

/// Idle buffers by size class, each class with its oldest in front.
struct IdleBuffers(Vec<VecDeque<IdleBuffer>>);

impl IdleBuffers {
    fn push(&mut self, buffer: IdleBuffer) {
        let class = SizeClass::holding(buffer.lines.len()).index;
        if self.0.len() <= class {
            self.0.resize_with(class + 1, VecDeque::new);
        }
        self.0[class].push_back(buffer);
    }

    /// The newest buffer of `owner` in the class, or the newest of anyone's if there are many.
    fn take(&mut self, class: SizeClass, owner: Owner) -> Option<IdleBuffer> {
        let idle = self.0.get_mut(class.index)?;
        let mut newest_first = idle.iter().rev().take(MOST_SEARCHED);
        match newest_first.position(|buffer| buffer.owner == owner) {
            Some(from_back) => idle.remove(idle.len() - 1 - from_back),
            None if idle.len() > MOST_SEARCHED => idle.pop_back(),
            None => None,
        }
    }

    /// The buffer of the class that is least likely to be in any cache.
    fn take_oldest_of(&mut self, class: SizeClass) -> Option<IdleBuffer> {
        self.0.get_mut(class.index)?.pop_front()
    }

    fn take_oldest(&mut self) -> Option<IdleBuffer> {
        let class = self.0.iter_mut().min_by_key(|class| oldest_in(class))?;
        class.pop_front()
    }

    fn oldest(&self) -> u64 {
        self.0.iter().map(oldest_in).min().unwrap_or(NEVER)
    }
}

/// The age of the oldest among no buffers.
const NEVER: u64 = u64::MAX;

fn oldest_in(class: &VecDeque<IdleBuffer>) -> u64 {
    class.front().map_or(NEVER, |buffer| buffer.since)
}

/// Aligned so that two shards never share a cache line.
#[repr(align(64))]
struct Shard {
    buffers: Mutex<IdleBuffers>,
    /// When its oldest buffer came back. It is written under the lock, and read without.
    oldest: AtomicU64,
}

struct Pool {
    shards: [Shard; SHARDS],
    most_idle_bytes: usize,
    idle_bytes: AtomicUsize,
    /// Counts the buffers that have come back.
    clock: AtomicU64,
}

impl Pool {
    const fn new(most_idle_bytes: usize) -> Self {
        Self {
            shards: [const {
                Shard {
                    buffers: Mutex::new(IdleBuffers(Vec::new())),
                    oldest: AtomicU64::new(NEVER),
                }
            }; SHARDS],
            most_idle_bytes,
            idle_bytes: AtomicUsize::new(0),
            clock: AtomicU64::new(0),
        }
    }

    fn take(&self, class: SizeClass, owner: Owner) -> Option<Vec<Line>> {
        let own = self.take_from(&self.shards[owner.shard()], |idle| idle.take(class, owner));
        if own.is_some() || class.lines < LEAST_STOLEN_LINES {
            return own;
        }
        // The buffers of a thread that has ended would else lie idle until they are evicted.
        let mut in_use = self
            .shards
            .iter()
            .filter(|shard| shard.oldest.load(Relaxed) != NEVER);
        in_use.find_map(|shard| self.take_from(shard, |idle| idle.take_oldest_of(class)))
    }

    fn take_from(
        &self,
        shard: &Shard,
        choose: impl FnOnce(&mut IdleBuffers) -> Option<IdleBuffer>,
    ) -> Option<Vec<Line>> {
        let mut buffers = shard.buffers.try_lock().ok()?;
        let taken = choose(&mut buffers)?;
        if taken.since == shard.oldest.load(Relaxed) {
            shard.oldest.store(buffers.oldest(), Relaxed);
        }
        self.idle_bytes.fetch_sub(bytes_in(&taken.lines), Relaxed);
        Some(taken.lines)
    }

    /// Keeps `lines` for reuse, or frees them if there is no room.
    fn give_back(&self, lines: Vec<Line>, owner: Owner) {
        let bytes = bytes_in(&lines);
        if bytes > self.most_idle_bytes / 2 || !self.make_room(bytes) {
            return;
        }
        let shard = &self.shards[owner.shard()];
        let Ok(mut buffers) = shard.buffers.try_lock() else {
            self.idle_bytes.fetch_sub(bytes, Relaxed);
            return;
        };
        let since = self.clock.fetch_add(1, Relaxed);
        shard.oldest.fetch_min(since, Relaxed);
        buffers.push(IdleBuffer {
            lines,
            owner,
            since,
        });
    }

    /// Counts `bytes` as idle, and evicts until they fit. Sizes that nobody asks for any more leave this way.
    fn make_room(&self, bytes: usize) -> bool {
        let add_if_it_fits = |idle: usize| {
            let total = idle + bytes;
            (total <= self.most_idle_bytes).then_some(total)
        };
        loop {
            let counted = self
                .idle_bytes
                .fetch_update(Relaxed, Relaxed, add_if_it_fits);
            if counted.is_ok() {
                return true;
            }
            let Some(evicted) = self.take_oldest() else {
                return false;
            };
            self.idle_bytes.fetch_sub(bytes_in(&evicted.lines), Relaxed);
        }
    }

    /// The oldest buffer of the shards that are not in use.
    fn take_oldest(&self) -> Option<IdleBuffer> {
        let mut oldest = NEVER;
        let mut found = None;
        for shard in &self.shards {
            let since = shard.oldest.load(Relaxed);
            if since < oldest
                && let Ok(buffers) = shard.buffers.try_lock()
            {
                oldest = since;
                found = Some((shard, buffers));
            }
        }
        let (shard, mut buffers) = found?;
        let taken = buffers.take_oldest();
        shard.oldest.store(buffers.oldest(), Relaxed);
        taken
    }
}

fn bytes_in(lines: &[Line]) -> usize {
    size_of_val(lines)
}

/// Initialised memory with arbitrary contents, which returns to the pool when it is dropped.
pub(crate) struct PooledLines {
    pub(crate) lines: Vec<Line>,
    owner: Owner,
}

impl PooledLines {
    /// At least `bytes` bytes.
    pub(crate) fn new(bytes: usize) -> Result<Self> {
        let owner = Owner::this_thread();
        let mut count = bytes.div_ceil(size_of::<Line>());
        if count >= LEAST_POOLED_LINES {
            let class = SizeClass::holding(count);
            if let Some(lines) = POOL.take(class, owner) {
                return Ok(Self { lines, owner });
            }
            count = class.lines;
        }
        match bytemuck::try_zeroed_vec(count) {
            Ok(lines) => Ok(Self { lines, owner }),
            Err(()) => Err(error!(Limit, "out of memory for {bytes} bytes")),
        }
    }
}

impl Drop for PooledLines {
    fn drop(&mut self) {
        if self.lines.len() >= LEAST_POOLED_LINES {
            POOL.give_back(std::mem::take(&mut self.lines), self.owner);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LINES: usize = LEAST_POOLED_LINES;
    const BYTES: usize = LINES * size_of::<Line>();

    fn give_back(pool: &Pool, owner: usize) {
        pool.give_back(bytemuck::zeroed_vec(LINES), Owner(owner));
    }

    fn take(pool: &Pool, owner: usize) -> bool {
        pool.take(SizeClass::holding(LINES), Owner(owner)).is_some()
    }

    #[test]
    fn a_class_holds_its_sizes_and_is_its_own_class() {
        for lines in LEAST_POOLED_LINES..5000 {
            let class = SizeClass::holding(lines);
            assert!((lines..=lines + lines / 4).contains(&class.lines));
            assert_eq!(SizeClass::holding(class.lines), class);
        }
    }

    #[test]
    fn a_full_pool_evicts_only_its_oldest() {
        let pool = Pool::new(4 * BYTES);
        for owner in 0..6 {
            give_back(&pool, owner);
        }
        let kept: Vec<_> = (0..6).filter(|&owner| take(&pool, owner)).collect();
        assert_eq!(kept, [2, 3, 4, 5]);
        assert_eq!(pool.idle_bytes.load(Relaxed), 0);
    }

    #[test]
    fn only_large_buffers_are_taken_from_other_threads() {
        let pool = Pool::new(MOST_IDLE_BYTES);
        for lines in [LEAST_POOLED_LINES, LEAST_STOLEN_LINES] {
            pool.give_back(bytemuck::zeroed_vec(lines), Owner(1));
            let taken = pool.take(SizeClass::holding(lines), Owner(2));
            assert_eq!(taken.is_some(), lines == LEAST_STOLEN_LINES);
        }
    }

    #[test]
    fn a_lock_that_is_never_released_stops_only_its_own_shard() {
        let pool = Pool::new(2 * BYTES);
        give_back(&pool, 0);
        std::mem::forget(pool.shards[Owner(0).shard()].buffers.lock());
        give_back(&pool, 0);
        assert!(!take(&pool, 0));
        give_back(&pool, 1);
        give_back(&pool, 2);
        assert!(!take(&pool, 1));
        assert!(take(&pool, 2));
    }

    #[test]
    fn threads_keep_the_count_of_idle_bytes() {
        let pool = &Pool::new(8 * BYTES);
        std::thread::scope(|scope| {
            for owner in 0..8 {
                scope.spawn(move || {
                    for _ in 0..500 {
                        give_back(pool, owner);
                        give_back(pool, owner);
                        take(pool, owner);
                    }
                });
            }
        });
        let idle = std::iter::from_fn(|| pool.take_oldest()).count();
        assert!(idle <= 8);
        assert_eq!(pool.idle_bytes.load(Relaxed), idle * BYTES);
    }
}
