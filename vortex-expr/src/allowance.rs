//! The limits on the memory and the stack that binding a filter takes.

use vortex_buffer::{Result, ensure};

use crate::literal::Literal;
use crate::tree::{Expr, ExprKind};

/// The most that a bound filter may take, by the estimates below.
const MOST_BYTES: usize = 512 << 20;

/// A test that stays on its own in a predicate, with what a scan keeps for it.
const TEST_BYTES: usize = 512;

/// A value in a set: the two order keys around it.
const VALUE_BYTES: usize = 64;

/// A condition that is used as a value is bound several times over, and nesting multiplies that. What is bound again
/// may weigh this many times the whole filter, and [`FREE_REPEATED_BYTES`] more.
const MOST_GROWTH: usize = 32;
const FREE_REPEATED_BYTES: usize = 16 << 20;

/// A long chain or list is bound this many terms at a time, and each batch is merged before the next is bound. Memory
/// then follows the distinct values, and not the length of the text.
pub(crate) const BATCH_TERMS: usize = 1 << 16;

/// When less stack than this is left, a recursion moves to a new stack.
const STACK_MARGIN: usize = 64 << 10;
const NEW_STACK_BYTES: usize = 1 << 20;

/// Runs one level of a recursion, however small the thread's stack is.
pub(crate) fn with_stack<T>(level: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(STACK_MARGIN, NEW_STACK_BYTES, level)
}

/// What binding one filter may still use.
pub(crate) struct Allowance {
    bytes: usize,
    repeated_bytes: usize,
}

impl Allowance {
    pub fn new(filter: &Expr) -> Self {
        let growth = MOST_GROWTH.saturating_mul(weight(filter));
        Self {
            bytes: MOST_BYTES,
            repeated_bytes: growth.saturating_add(FREE_REPEATED_BYTES),
        }
    }

    pub fn spend(&mut self, bytes: usize) -> Result<()> {
        ensure!(
            bytes <= self.bytes,
            Limit,
            "the filter is too complex: its tests and patterns would take more than {} MiB",
            MOST_BYTES >> 20
        );
        self.bytes -= bytes;
        Ok(())
    }

    pub fn spend_on_tests(&mut self, tests: usize) -> Result<()> {
        self.spend(tests.saturating_mul(TEST_BYTES))
    }

    /// Counts one of several uses of `expr`.
    pub fn repeat(&mut self, expr: &Expr) -> Result<()> {
        let bytes = weight(expr);
        ensure!(
            bytes <= self.repeated_bytes,
            Limit,
            "the filter is too complex: it uses conditions as values too often"
        );
        self.repeated_bytes -= bytes;
        self.spend(bytes)
    }
}

/// Roughly the bytes that `expr` takes when it is bound once.
fn weight(expr: &Expr) -> usize {
    let within = match expr.kind() {
        ExprKind::Column { names, .. } => names.iter().map(String::len).sum(),
        ExprKind::Literal(Literal::Moment(text)) => text.len(),
        ExprKind::Literal(literal) => literal.bytes().map_or(0, <[u8]>::len),
        ExprKind::IsNull(inner) | ExprKind::Not(inner) | ExprKind::Floats(_, inner) => {
            weight(inner)
        }
        ExprKind::Compare(_, sides) | ExprKind::Distinct(sides) => total_weight(sides),
        ExprKind::Between(operands) => total_weight(operands),
        ExprKind::In(subject, items) => weight(subject) + total_weight(items),
        ExprKind::Like(subject, like) => weight(subject) + like.pattern.len(),
        ExprKind::Junction(_, terms) => total_weight(terms),
        ExprKind::TooDeep => 0,
    };
    VALUE_BYTES + within
}

fn total_weight(exprs: &[Expr]) -> usize {
    let mut total = 0;
    for expr in exprs {
        total += weight(expr);
    }
    total
}
