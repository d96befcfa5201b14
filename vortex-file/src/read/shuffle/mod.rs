//! Shuffled epochs: each row once, in a seeded order that mixes the whole table, from large reads and bounded memory.
//!
//! The table is cut into a few dozen lanes, which all advance together. Each lane goes through its blocks in a random
//! order, so about one block of each is in memory. A mix takes a little from all of those, and permutes it.
//!
//! | Word | Meaning |
//! |---|---|
//! | Block | Neighbouring rows that share their segments. It is read at once, and stays encoded while it is in use |
//! | Lane | A share of the table's blocks, which are used one after the other |
//! | Visit | A block, and the time for which its lane uses it. Time is counted in mixes |
//! | Window | The blocks that are in use |
//! | Strand | A part of a block, whose rows are given out in turn |
//! | Run | What one strand gives to one mix |
//! | Mix | A run from each strand in use. It is decoded and permuted a column at a time, in cache |
//! | Piece | Some rows of a mix in their final order: most often one batch |
//! | Rank | A row's number among those that pass the filter |
//! | Place | A row's number in the epoch |
//!
//! Read it in this order:
//!
//! 1. `kept`, `blocks` and `order` work out which rows come when, from the filter and the footers alone.
//! 2. `loading` reads a block, and `window` holds it.
//! 3. `mixing` makes a mix into pieces, by way of `flat` and `strings`.
//! 4. `runner` does that ahead of the caller, and `epoch` makes batches of the pieces.

mod blocks;
mod epoch;
mod flat;
mod kept;
mod loading;
mod mixing;
mod options;
mod order;
mod piece;
mod random;
mod runner;
mod strings;
mod window;

pub use epoch::ShuffledBatches;
pub use options::Shuffle;
