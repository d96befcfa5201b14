//! Ways to write and scan that must never change an answer.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use rand::prelude::*;
use vortex_file::arrow_buffer::Buffer;
use vortex_file::{
    ByteSource, Compressor, Cost, IndexShape, MemoryBudget, MemoryLimit, Result, Session,
    SessionOptions, Sizes, Threads, Tuning,
};

/// A session with eight threads, however many cores there are.
pub fn session() -> Session {
    static SESSION: LazyLock<Session> = LazyLock::new(|| {
        Session::new(SessionOptions {
            threads: Threads::Count(8),
            ..SessionOptions::default()
        })
    });
    SESSION.clone()
}

/// How a file is written and scanned.
#[derive(Clone, Debug)]
pub struct Mode {
    /// For writing and for scanning.
    pub threads: usize,
    /// What picks the encodings.
    pub compressor: Compressor,
    /// Where the file is cut.
    pub sizes: Sizes,
    /// Whether each column that can have an index gets one.
    pub has_indexes: bool,
    /// The most rows in a batch.
    pub batch_rows: Option<usize>,
    /// The grain of pruning, and whether there is any.
    pub tuning: Tuning,
    /// Whether there is only about as much memory as one thread needs.
    pub has_tight_budget: bool,
    /// Whether the file is read through a [`SlowSource`].
    pub has_latency: bool,
}

impl Mode {
    /// One thread, and sizes that most often cut a few thousand rows into many stripes, jobs, zones and batches.
    pub fn random(rng: &mut impl Rng) -> Self {
        let mut pick = |choices: &[usize]| *choices.choose(rng).unwrap();
        let usual = Sizes::default();
        let sizes = Sizes {
            stripe_rows: pick(&[300, 1024, 2500, usual.stripe_rows]),
            stripe_bytes: pick(&[0, usual.stripe_bytes]),
            job_bytes: pick(&[3000, 20_000, usual.job_bytes]),
            zone_rows: pick(&[64, 100, 1024, usual.zone_rows]),
            least_dict_layout_rows: pick(&[1, usual.least_dict_layout_rows]),
            ..usual
        };
        let tuning = Tuning {
            zone_rows: pick(&[sizes.zone_rows, sizes.zone_rows, 150]),
            shortcuts: true,
        };
        let batch_rows = Some(pick(&[0, 0, 97, 700])).filter(|&rows| rows > 0);
        Self {
            threads: 1,
            compressor: if rng.random_ratio(1, 4) {
                Compressor::compact()
            } else {
                Compressor::default()
            },
            sizes,
            has_indexes: false,
            batch_rows,
            tuning,
            has_tight_budget: false,
            has_latency: false,
        }
    }

    /// The same with indexes, most often of several parts, and with fingerprints so short that many keys collide.
    pub fn with_indexes(mut self, rng: &mut impl Rng) -> Self {
        let usual = IndexShape::USUAL;
        self.has_indexes = true;
        self.sizes.index = IndexShape {
            part_rows: *[333, 2048, usual.part_rows].choose(rng).unwrap(),
            granule_bits: *[0, 2, usual.granule_bits].choose(rng).unwrap(),
            field_bits: *[0, 12, usual.field_bits, 28].choose(rng).unwrap(),
        };
        self
    }
}

/// A budget that tells how it was used.
#[derive(Debug)]
pub struct CountingBudget {
    limit: Arc<MemoryLimit>,
    peak: AtomicUsize,
    refusals: AtomicUsize,
}

impl CountingBudget {
    /// Of this many bytes.
    pub fn new(bytes: usize) -> Arc<Self> {
        Arc::new(Self {
            limit: MemoryLimit::new(bytes),
            peak: AtomicUsize::new(0),
            refusals: AtomicUsize::new(0),
        })
    }

    /// The bytes that are reserved now.
    pub fn used(&self) -> usize {
        self.limit.used()
    }

    /// The most bytes that were reserved at once.
    pub fn peak(&self) -> usize {
        self.peak.load(Relaxed)
    }

    /// How often it has said no.
    pub fn refusals(&self) -> usize {
        self.refusals.load(Relaxed)
    }
}

impl MemoryBudget for CountingBudget {
    fn reserve(&self, bytes: usize) -> Result<()> {
        let granted = self.limit.reserve(bytes);
        self.peak.fetch_max(self.limit.used(), Relaxed);
        self.refusals.fetch_add(granted.is_err().into(), Relaxed);
        granted
    }

    fn release(&self, bytes: usize) {
        self.limit.release(bytes);
    }
}

/// Bytes that come late, from other threads, and not in the order in which they were asked for.
pub struct SlowSource(pub Buffer);

impl ByteSource for SlowSource {
    fn size(&self) -> u64 {
        self.0.size()
    }

    fn read(&self, range: Range<u64>) -> Result<Buffer> {
        self.0.read(range)
    }

    fn cost(&self) -> Cost {
        Cost {
            bytes_per_read: 100,
            has_latency: true,
        }
    }

    fn fetch(&self, range: Range<u64>) -> BoxFuture<'static, Result<Buffer>> {
        let (sender, receiver) = futures::channel::oneshot::channel();
        let delay = Duration::from_micros(range.start % 7 * 50);
        let bytes = self.read(range);
        std::thread::spawn(move || {
            std::thread::sleep(delay);
            drop(sender.send(bytes));
        });
        receiver.map(|sent| sent.unwrap()).boxed()
    }
}
