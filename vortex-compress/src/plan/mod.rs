//! Choosing a cascade.
//!
//! Each candidate is a [`Plan`]: a cost, worked out from statistics and a sample, and a way to build it. Only the
//! cheapest is built. The cost is the size in bits plus a charge for the time that decoding takes.

mod bools;
mod entropy;
mod floats;
mod logical;
mod numbers;
mod packing;
mod repeats;
mod strings;

use std::fmt::Debug;
use std::sync::Arc;

use vortex_array::encodings::{FixedList, List, ListView, Struct, Wrapper};
use vortex_array::{Array, Canonical, Context, Kind, Lists, Result, Value, Values};

/// What a node's description takes.
const NODE_BITS: f64 = 8.0 * 44.0;

const PATCH_NANOSECONDS: f64 = 1.2;

/// A way to compress that the planner does not have. Its result is used where it is the smallest.
pub trait Scheme: Debug + Send + Sync {
    /// `decoded` in this scheme, if that suits it. `compressor` has the built-in schemes alone, for the children.
    fn compress(
        &self,
        decoded: &Canonical,
        compressor: &Compressor,
        cx: &mut Context,
    ) -> Result<Option<Array>>;
}

/// Compresses arrays. The result depends on their values alone, not on their encodings or on what lies under nulls.
#[derive(Clone, Debug, Default)]
pub struct Compressor {
    effort: Effort,
    schemes: Vec<Arc<dyn Scheme>>,
}

/// How size is weighed against time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Effort {
    #[default]
    Fast,
    Compact,
}

impl Effort {
    /// The bits that are worth paying to save `nanoseconds` of decoding.
    fn time(self, nanoseconds: f64) -> f64 {
        nanoseconds * if self == Self::Fast { 3.0 } else { 0.01 }
    }
}

struct Plan {
    cost: f64,
    build: Box<dyn FnOnce() -> Result<Array>>,
}

impl Plan {
    /// A node that costs `bits` beyond its description.
    fn new(bits: f64, build: impl FnOnce() -> Result<Array> + 'static) -> Self {
        Self {
            cost: bits + NODE_BITS,
            build: Box::new(build),
        }
    }

    /// A node over these children.
    fn over<const N: usize>(
        children: [Self; N],
        bits: f64,
        build: impl FnOnce([Array; N]) -> Result<Array> + 'static,
    ) -> Self {
        Self::new(
            children.iter().map(|child| child.cost).sum::<f64>() + bits,
            move || {
                let built = children
                    .into_iter()
                    .map(Self::build)
                    .collect::<Result<Vec<_>>>()?;
                build(std::array::from_fn(|index| built[index].clone()))
            },
        )
    }

    /// The cheaper of the two.
    fn or(self, other: Option<Self>) -> Self {
        other.filter(|other| other.cost < self.cost).unwrap_or(self)
    }

    fn build(self) -> Result<Array> {
        (self.build)()
    }
}

impl Compressor {
    /// One that aims at the smallest size, with pco and zstd throughout. Reading takes longer.
    pub fn compact() -> Self {
        Self {
            effort: Effort::Compact,
            schemes: Vec::new(),
        }
    }

    /// Offers it one more scheme.
    pub fn with_scheme(mut self, scheme: impl Scheme + 'static) -> Self {
        self.schemes.push(Arc::new(scheme));
        self
    }

    /// The same values, compressed.
    pub fn compress(&self, array: &Array, cx: &mut Context) -> Result<Array> {
        let decoded = array.execute(cx)?;
        let mut best = self.built_in(&decoded, cx)?;
        for scheme in &self.schemes {
            let plain = Self {
                effort: self.effort,
                schemes: Vec::new(),
            };
            if let Some(offered) = scheme.compress(&decoded, &plain, cx)?
                && offered.serialize(cx)?.data_bytes() < best.serialize(cx)?.data_bytes()
            {
                best = offered;
            }
        }
        Ok(best)
    }

    fn built_in(&self, decoded: &Canonical, cx: &mut Context) -> Result<Array> {
        let (dtype, len, nulls, effort) = (
            decoded.dtype().clone(),
            decoded.len(),
            decoded.nulls(),
            self.effort,
        );
        if len == 0 {
            return vortex_array::encodings::plain(decoded, cx);
        }
        if decoded.null_count() == len && !dtype.is_nested() {
            return Array::constant(dtype, Value::Null, len);
        }
        if let Some(wrapped) = dtype.wrapped().filter(|_| dtype.temporal().is_none()) {
            let inner = decoded.clone().with_dtype(wrapped)?;
            let inner = match (dtype.kind(), inner.values()) {
                (Kind::Map { .. }, Values::List(lists)) => self.lists(&inner, lists, true, cx)?,
                _ => self.compress(&inner.into(), cx)?,
            };
            return Wrapper::of(dtype, inner);
        }
        let array = match decoded.values() {
            Values::Null => return Array::constant(dtype, Value::Null, len),
            Values::Bool(bits) => {
                let bits = nulls.map_or(bits.clone(), |nulls| bits & nulls.inner());
                effort
                    .bools(&bits, dtype.is_nullable() && nulls.is_none())
                    .build()?
            }
            Values::Fixed(_) => return effort.fixed(decoded, cx),
            Values::Strings(strings) => return effort.strings(&dtype, strings, nulls, cx),
            Values::List(lists) => return self.lists(decoded, lists, false, cx),
            Values::Struct(fields) => {
                let fields = fields
                    .iter()
                    .map(|field| self.compress(&field.clone().blanked(nulls)?, cx));
                Struct::of(dtype, len, fields.collect::<Result<_>>()?)?
            }
            Values::FixedList(elements) => {
                let hidden = nulls.map(|nulls| nulls.expand(elements.len() / len));
                FixedList::of(
                    dtype,
                    len,
                    self.compress(&elements.clone().blanked(hidden.as_ref())?, cx)?,
                )?
            }
        };
        effort.masked(array, nulls)
    }

    fn lists(
        &self,
        decoded: &Canonical,
        lists: &Lists,
        as_views: bool,
        cx: &mut Context,
    ) -> Result<Array> {
        let (offsets, elements) = lists.end_to_end(decoded.nulls(), cx)?;
        let (dtype, elements, effort) = (
            decoded.dtype().clone(),
            self.compress(&elements, cx)?,
            self.effort,
        );
        // Other readers add in the type of the offsets.
        let ptype = vortex_array::PType::holding(elements.len() as u64).max_width(2);
        let numbers = |values: &[i32]| {
            effort
                .plan(numbers::Numbers::of(
                    ptype,
                    values.iter().map(|&it| it.into()),
                ))
                .build()
        };
        let array = match as_views {
            true => {
                let sizes: Vec<_> = offsets.lengths().map(|size| size as i32).collect();
                ListView::of(
                    dtype,
                    elements,
                    numbers(&offsets[..sizes.len()])?,
                    numbers(&sizes)?,
                )?
            }
            false => List::of(dtype, elements, numbers(&offsets)?)?,
        };
        effort.masked(array, decoded.nulls())
    }
}
