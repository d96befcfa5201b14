//! Recursion over trees, on threads whose stacks may be small.

/// When less stack than this is left, a recursion moves to a new stack.
const STACK_MARGIN: usize = 64 << 10;
const NEW_STACK_BYTES: usize = 1 << 20;

/// Runs one level of a recursion, however small the thread's stack is.
pub(crate) fn with_stack<T>(level: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(STACK_MARGIN, NEW_STACK_BYTES, level)
}
