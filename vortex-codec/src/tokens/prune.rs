//! Shrinks a set of candidates, least useful first.
//!
//! Parsing the sample again after each change would be slow. Instead, the uses of a dropped token pass to the tokens
//! that it was merged from, which estimates the number of codes well enough to compare tables.

use super::grow::Candidates;
use super::token::{SINGLES, Token};

/// The bar of a round of shrinking comes from the gains of up to this many tokens.
const GAIN_SAMPLE: usize = 128;
/// It is raised by one in this many of them, so that the last rounds don't crawl.
const MARGIN_DIVISOR: usize = 16;
/// No more than one in this many of them are below it.
const ROUND_DIVISOR: usize = 3;

/// What a codec spends, in bits.
#[derive(Clone, Copy)]
pub(super) struct Costs {
    /// For each use of a token.
    pub code: f64,
    /// For each token in the table,
    pub token: f64,
    /// and for each of its bytes.
    pub token_byte: f64,
}

/// The tokens that a codec has chosen for its table.
pub(super) struct Choice {
    pub tokens: Vec<Token>,
    /// The bytes that they and the codes are estimated to take.
    pub size: usize,
    /// The size of the matcher that accepted the tokens.
    pub matcher_bits: u32,
}

/// The candidates that are still in the running. Single bytes are never dropped.
pub(super) struct Pruner<'a> {
    candidates: &'a Candidates,
    /// The ids of the kept tokens that are longer than a byte, in ascending order.
    kept: Vec<u16>,
    is_kept: Vec<bool>,
    uses: Vec<u32>,
}

impl<'a> Pruner<'a> {
    /// Starts with the candidates that are `allowed` and occur in the sample, on their own or within one that is not.
    pub fn new(candidates: &'a Candidates, allowed: impl Fn(Token) -> bool) -> Self {
        let mut uses = candidates.uses.clone();
        let mut is_kept = vec![true; uses.len()];
        // Parts have lower ids than their token, so going down they get its uses before their own turn.
        let merged = usize::from(SINGLES)..uses.len();
        for id in merged.clone().rev() {
            is_kept[id] = allowed(candidates.tokens[id]) & (uses[id] > 0);
            let passed_on = uses[id] * u32::from(!is_kept[id]);
            for part in candidates.parts[id] {
                uses[usize::from(part)] += passed_on;
            }
        }
        let kept = merged
            .filter(|&id| is_kept[id])
            .map(|id| id as u16)
            .collect();
        Self {
            candidates,
            kept,
            is_kept,
            uses,
        }
    }

    pub fn kept(&self) -> &[u16] {
        &self.kept
    }

    pub fn token(&self, id: u16) -> Token {
        self.candidates.tokens[usize::from(id)]
    }

    /// The estimated uses of a kept token in the whole column.
    pub fn uses(&self, id: u16) -> f64 {
        f64::from(self.uses[usize::from(id)]) * self.candidates.scale
    }

    /// The estimated bits of all codes, and of the kept tokens that are longer than a byte.
    pub fn bits(&self, costs: Costs) -> f64 {
        let code_bits = |id: u16| self.uses(id) * costs.code;
        let singles: f64 = (0..SINGLES).map(code_bits).sum();
        let merged: f64 = self
            .kept
            .iter()
            .map(|&id| code_bits(id) + self.stored_bits(id, costs))
            .sum();
        singles + merged
    }

    /// A table of the tokens with these ids, which with its codes is estimated to take `bits`.
    pub fn choice(&self, ids: impl Iterator<Item = u16>, bits: f64) -> Choice {
        Choice {
            tokens: ids.map(|id| self.token(id)).collect(),
            size: (bits / 8.0) as usize,
            matcher_bits: self.candidates.matcher_bits,
        }
    }

    fn stored_bits(&self, id: u16, costs: Costs) -> f64 {
        costs.token + costs.token_byte * self.token(id).len() as f64
    }

    /// The bits that would be lost by dropping a token.
    pub fn gain(&self, id: u16, costs: Costs) -> f64 {
        self.uses(id) * f64::from(self.pieces(id) - 1) * costs.code - self.stored_bits(id, costs)
    }

    /// How many kept tokens would stand in for this one.
    fn pieces(&self, id: u16) -> u32 {
        let pieces = |part: u16| {
            if self.is_kept[usize::from(part)] {
                1
            } else {
                self.pieces(part)
            }
        };
        let [left, right] = self.candidates.parts[usize::from(id)];
        pieces(left) + pieces(right)
    }

    /// Adds `uses` to each of the kept tokens that stand in for this one.
    fn pass_on(&mut self, id: u16, uses: u32) {
        for part in self.candidates.parts[usize::from(id)] {
            if self.is_kept[usize::from(part)] {
                self.uses[usize::from(part)] += uses;
            } else {
                self.pass_on(part, uses);
            }
        }
    }

    /// Drops the tokens that `unwanted` picks. It sees a token before its parts, which gain its uses if it goes.
    pub fn drop_where(&mut self, mut unwanted: impl FnMut(&Self, u16) -> bool) {
        for at in (0..self.kept.len()).rev() {
            let id = self.kept[at];
            if unwanted(self, id) {
                self.is_kept[usize::from(id)] = false;
                self.pass_on(id, self.uses[usize::from(id)]);
            }
        }
        self.kept.retain(|&id| self.is_kept[usize::from(id)]);
    }

    /// Drops tokens until at most `target` are longer than a byte.
    pub fn shrink(&mut self, target: usize, costs: Costs) {
        // Each drop raises the gain of other tokens, so a round drops only a share.
        while self.kept.len() > target {
            let mut excess = self.kept.len() - target;
            let bar = self.bar_to_drop(excess, costs);
            self.drop_where(|pruner, id| {
                let unwanted = excess > 0 && pruner.gain(id, costs) <= bar;
                excess -= usize::from(unwanted);
                unwanted
            });
        }
    }

    /// A gain that about `excess` tokens don't exceed, or fewer if those are too many for one round.
    fn bar_to_drop(&self, excess: usize, costs: Costs) -> f64 {
        let step = self.kept.len().div_ceil(GAIN_SAMPLE);
        let sample = self.kept.iter().step_by(step);
        let mut gains: Vec<f64> = sample.map(|&id| self.gain(id, costs)).collect();
        let rank = (excess / step + gains.len() / MARGIN_DIVISOR).min(gains.len() / ROUND_DIVISOR);
        let (_, bar, _) = gains.select_nth_unstable_by(rank, f64::total_cmp);
        *bar
    }
}
