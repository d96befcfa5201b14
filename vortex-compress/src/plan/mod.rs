//! Choosing a cascade.
//!
//! Each way to store some values is a `Candidate`: a cost, worked out from statistics and a sample, and a closure that
//! builds it. Only the cheapest is built. The cost is the size in bits plus a charge for the time that decoding takes.
//! One that takes long to price starts as a `Prospect`, and is dropped unpriced if it cannot win.
//!
//! `compressor` walks the nested types, and hands each leaf to `bools`, `strings` or `fixed`. The last turns numbers,
//! times and decimals into `numbers`, for which `cascade` compares the candidates of the remaining modules.
//!
//! Every constant here is part of the output: changing one, or the order of a sum of floats, changes stored bytes.

mod alp;
mod alp_rd;
mod block_dicts;
mod bools;
mod cascade;
mod compressor;
mod decimals;
mod dict;
mod distinct;
mod entropy;
mod fixed;
mod flat_strings;
mod forced;
mod numbers;
mod packing;
mod passes;
mod planner;
mod repeats;
mod strings;
mod tally;
mod times;

pub use compressor::{Compressor, Scheme};
