//! What every candidate is priced with, and the candidate itself.

use vortex_array::{Array, Result};

/// What a node's description takes.
pub(super) const NODE_BITS: f64 = 8.0 * 44.0;

/// The time to lay one patch over a decoded block.
pub(super) const PATCH_NANOSECONDS: f64 = 1.2;

/// How size is weighed against the time that decoding takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Goal {
    #[default]
    Fast,
    Compact,
}

/// Prices candidates. Each module of the planner adds the methods for its own encodings.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Planner {
    pub goal: Goal,
    /// The name of an encoding that is picked whatever it costs. Only tests set it.
    pub forced: Option<&'static str>,
}

impl Planner {
    /// The bits that are worth paying to save `nanoseconds` of decoding.
    pub fn time_cost(self, nanoseconds: f64) -> f64 {
        let bits_per_nanosecond = match self.goal {
            Goal::Fast => 3.0,
            Goal::Compact => 0.01,
        };
        nanoseconds * bits_per_nanosecond
    }

    /// About the least that one of many ascending positions costs. A block of them spans more than a block of rows, so
    /// they take that many bits when they are packed. Entropy coding costs as much in time.
    pub fn least_position_bits(self) -> f64 {
        match self.goal {
            Goal::Fast => 10.0,
            Goal::Compact => 3.0,
        }
    }

    pub fn forces(self, encoding: &str) -> bool {
        self.forced == Some(encoding)
    }

    /// The planner for the children of a forced encoding, which would otherwise be forced without end.
    pub fn unforced(self) -> Self {
        Self {
            forced: None,
            ..self
        }
    }
}

/// Which encodings may still be tried further down a cascade. Each is worth having only once.
#[derive(Clone, Copy)]
pub(super) struct Allowed {
    /// Sparse and run-end encoding.
    pub repeats: bool,
    /// Dictionaries, of the whole array or of each block.
    pub dict: bool,
}

impl Allowed {
    pub const ALL: Self = Self {
        repeats: true,
        dict: true,
    };
    pub const NO_DICT: Self = Self {
        repeats: true,
        dict: false,
    };
    pub const LEAF: Self = Self {
        repeats: false,
        dict: false,
    };

    pub fn without_repeats(self) -> Self {
        Self {
            repeats: false,
            ..self
        }
    }
}

/// One way to store some values, priced but not built yet.
pub(super) struct Candidate {
    /// In bits, with the charge for time.
    pub cost: f64,
    build: Box<dyn FnOnce() -> Result<Array>>,
}

impl Candidate {
    /// A node that costs `bits` beyond its description.
    pub fn new(bits: f64, build: impl FnOnce() -> Result<Array> + 'static) -> Self {
        Self {
            cost: bits + NODE_BITS,
            build: Box::new(build),
        }
    }

    /// A node over these children, that costs `bits` beyond them and its description.
    pub fn over<const N: usize>(
        children: [Self; N],
        bits: f64,
        build: impl FnOnce([Array; N]) -> Result<Array> + 'static,
    ) -> Self {
        let children_cost: f64 = children.iter().map(|child| child.cost).sum();
        Self::new(children_cost + bits, move || {
            let mut built = Vec::with_capacity(N);
            for child in children {
                built.push(child.build()?);
            }
            build(std::array::from_fn(|index| built[index].clone()))
        })
    }

    /// The cheaper of the two. This one wins a tie.
    pub fn or_cheaper(self, other: impl Into<Option<Self>>) -> Self {
        match other.into() {
            Some(other) if other.cost < self.cost => other,
            _ => self,
        }
    }

    /// The cheapest of this and `prospects`. The most promising is priced first, since it may rule out the others.
    pub fn or_cheapest(self, mut prospects: Vec<Prospect<'_>>) -> Self {
        prospects.sort_by(|left, right| left.least_cost.total_cmp(&right.least_cost));
        let mut best = self;
        for prospect in prospects {
            if prospect.least_cost < best.cost {
                let priced = (prospect.price)(best.cost);
                best = best.or_cheaper(priced);
            }
        }
        best
    }

    pub fn build(self) -> Result<Array> {
        (self.build)()
    }
}

/// A candidate that takes long to price.
pub(super) struct Prospect<'a> {
    /// What it costs at best, as far as the statistics and the sample tell.
    least_cost: f64,
    price: Box<dyn FnOnce(f64) -> Option<Candidate> + 'a>,
}

impl<'a> Prospect<'a> {
    /// `price` is given the cost to beat, and may give up once it sees that it will not.
    pub fn new(least_cost: f64, price: impl FnOnce(f64) -> Option<Candidate> + 'a) -> Self {
        Self {
            least_cost,
            price: Box::new(price),
        }
    }
}

/// The bits that `value` takes.
pub(super) fn width_of(value: u64) -> usize {
    (u64::BITS - value.leading_zeros()) as usize
}
