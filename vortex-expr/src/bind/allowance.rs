//! The limits on the memory and the time that binding an expression takes.

use vortex_array::Value;
use vortex_buffer::{Result, ensure};

use crate::tree::Expr;

/// The most that a bound filter may take, by the estimates below.
const MOST_BYTES: usize = 512 << 20;

/// A test that stays on its own in a predicate, with what a scan keeps for it.
const TEST_BYTES: usize = 512;

/// A condition that is used as a value is bound several times over, and nesting multiplies that. What is bound again
/// may weigh this many times the whole filter, and [`FREE_REPEATED_BYTES`] more.
const MOST_GROWTH: usize = 32;
const FREE_REPEATED_BYTES: usize = 16 << 20;

/// A long chain or list is bound this many terms at a time, and each batch is merged before the next is bound. Memory
/// then follows the distinct values, and not the length of the text.
pub(super) const BATCH_TERMS: usize = 1 << 16;

/// How often functions may be called on single values, in search of plain tests. One search takes a few hundred.
const MOST_PROBES: usize = 1 << 16;

/// What binding one expression may still use.
pub(super) struct Allowance {
    bytes: usize,
    repeated_bytes: usize,
    probes: usize,
}

impl Allowance {
    pub fn new(root: &Expr) -> Result<Self> {
        // A tree that shares its parts may stand for far more than its text.
        ensure!(
            root.weight() < u32::MAX,
            Limit,
            "the expression is too complex: written out, it would take more than 4 GiB"
        );
        let growth = MOST_GROWTH.saturating_mul(root.weight() as usize);
        Ok(Self {
            bytes: MOST_BYTES,
            repeated_bytes: growth.saturating_add(FREE_REPEATED_BYTES),
            probes: MOST_PROBES,
        })
    }

    /// Takes this many probes, if they are left.
    pub fn take_probes(&mut self, probes: usize) -> bool {
        let are_left = probes <= self.probes;
        if are_left {
            self.probes -= probes;
        }
        are_left
    }

    pub fn spend(&mut self, bytes: usize) -> Result<()> {
        ensure!(
            bytes <= self.bytes,
            Limit,
            "the expression is too complex: its tests, calls and patterns would take more than {} MiB",
            MOST_BYTES >> 20
        );
        self.bytes -= bytes;
        Ok(())
    }

    pub fn spend_on_tests(&mut self, tests: usize) -> Result<()> {
        self.spend(tests.saturating_mul(TEST_BYTES))
    }

    /// Counts a constant that has been folded.
    pub fn spend_on_value(&mut self, value: &Value) -> Result<()> {
        match value {
            Value::Bytes(bytes) => self.spend(bytes.len()),
            Value::Items(items) => items.iter().try_for_each(|item| self.spend_on_value(item)),
            _ => self.spend(size_of::<Value>()),
        }
    }

    /// Counts one of several uses of `expr`.
    pub fn repeat(&mut self, expr: &Expr) -> Result<()> {
        let bytes = expr.weight() as usize;
        ensure!(
            bytes <= self.repeated_bytes,
            Limit,
            "the expression is too complex: it tests conditions and computed values too often"
        );
        self.repeated_bytes -= bytes;
        self.spend(bytes)
    }
}
