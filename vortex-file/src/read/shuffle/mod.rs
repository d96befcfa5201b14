//! Shuffled epochs: each row once, in a seeded order that mixes the whole table, from large reads and bounded memory.
//!
//! | Word | Rows |
//! |---|---|
//! | Block | Neighbours that share their segments. It is read at once, and stays encoded while it is in use |
//! | Lane | A share of the table's blocks, which are used one after the other. All lanes advance together |
//! | Strand | A part of a block, whose rows are given out in turn |
//! | Run | What one strand gives to one mix |
//! | Mix | A run from each strand in use. It is decoded and permuted a column at a time, in cache |
//!
//! `blocks` and `order` work out from the footers alone which rows come when. `loading`, `mixing` and `flat` make
//! those rows, and `epoch` runs them ahead of the caller.

mod blocks;
mod epoch;
mod flat;
mod kept;
mod loading;
mod mixing;
mod options;
mod order;
mod random;
mod strings;

pub use epoch::ShuffledBatches;
pub use options::Shuffle;
