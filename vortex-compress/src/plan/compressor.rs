//! The planner's entrance: it takes nested types apart, and offers each part to the user's schemes too.

use std::fmt::Debug;
use std::sync::Arc;

use vortex_array::encodings::{FixedList, List, ListView, Struct, Wrapper, plain};
use vortex_array::{Array, Canonical, Context, DType, Kind, Lists, PType, Result, Value, Values};

use super::forced::FORCIBLE;
use super::numbers::Numbers;
use super::planner::{Goal, Planner};

/// A way to compress that the planner does not have. Its result is used where it is the smallest.
///
/// This one knows a pattern that the planner misses: an array whose second half repeats its first.
///
/// ```
/// use vortex_array::{Array, Canonical, Context, PType, Result};
/// use vortex_compress::{Compressor, Scheme};
///
/// #[derive(Debug)]
/// struct Twice;
///
/// impl Scheme for Twice {
///     fn compress(
///         &self,
///         decoded: &Canonical,
///         compressor: &Compressor,
///         cx: &mut Context,
///     ) -> Result<Option<Array>> {
///         if *decoded.dtype() != PType::U64.into() {
///             return Ok(None);
///         }
///         let (first, second) = decoded.fixed::<u64>().split_at(decoded.len() / 2);
///         if first != second {
///             return Ok(None);
///         }
///         let values = compressor.compress(&Array::from_values(first.to_vec()), cx)?;
///         let half = Array::counting(PType::U32, first.len())?;
///         let codes = Array::chunked(PType::U32.into(), vec![half.clone(), half])?;
///         Ok(Some(Array::dict(codes, values)?))
///     }
/// }
///
/// let noise: Vec<u64> = (1..=500u64).map(|row| row.wrapping_pow(41)).collect();
/// let plain = Array::from_values(noise.repeat(2));
/// let cx = &mut Context::default();
/// let usual = Compressor::default().compress(&plain, cx)?;
/// let better = Compressor::default().with_scheme(Twice).compress(&plain, cx)?;
/// assert!(better.serialize(cx)?.data_bytes() < usual.serialize(cx)?.data_bytes());
/// # Ok::<(), vortex_array::Error>(())
/// ```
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
///
/// The default one gives up a little size for fast decoding, and [`Compressor::compact`] does not.
///
/// ```
/// use vortex_array::{Array, Context, Value};
/// use vortex_compress::Compressor;
///
/// // Prices in cents need 10 bits each, and not the 64 of a float.
/// let prices: Vec<f64> = (0..10_000).map(|row| f64::from(row % 999) / 100.0).collect();
/// let cx = &mut Context::default();
/// let compressed = Compressor::default().compress(&Array::from_values(prices), cx)?;
/// assert!(compressed.serialize(cx)?.data_bytes() < 80_000 / 5);
///
/// // One row is read without decoding the rest.
/// assert_eq!(compressed.value(250, cx)?, Value::F64(2.5));
/// # Ok::<(), vortex_array::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Compressor {
    planner: Planner,
    schemes: Vec<Arc<dyn Scheme>>,
}

/// How the bounds of lists are stored.
#[derive(Clone, Copy)]
enum ListBounds {
    Offsets,
    /// The format allows the entries of a map no other way.
    StartsAndSizes,
}

impl Compressor {
    /// The encodings that [`Compressor::forcing`] takes, by their ids without the prefix.
    #[doc(hidden)]
    pub const FORCIBLE: &'static [&'static str] = FORCIBLE;

    /// One that aims at the smallest size, with pco and zstd throughout. Reading takes longer.
    pub fn compact() -> Self {
        Self::with_planner(Planner {
            goal: Goal::Compact,
            forced: None,
        })
    }

    /// Whether it is [`Compressor::compact`].
    pub fn is_compact(&self) -> bool {
        self.planner.goal == Goal::Compact
    }

    /// For tests: one that picks this encoding wherever it can hold the values, whatever it costs. Elsewhere it
    /// plans as the default one does.
    ///
    /// # Panics
    ///
    /// If `name` is not in [`Compressor::FORCIBLE`].
    #[doc(hidden)]
    pub fn forcing(name: &str) -> Self {
        let forced = FORCIBLE.iter().copied().find(|known| *known == name);
        assert!(forced.is_some(), "{name:?} is none of {FORCIBLE:?}");
        Self::with_planner(Planner {
            goal: Goal::Fast,
            forced,
        })
    }

    fn with_planner(planner: Planner) -> Self {
        Self {
            planner,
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
        cx.as_one_call(|cx| self.smallest(array, cx))
    }

    fn smallest(&self, array: &Array, cx: &mut Context) -> Result<Array> {
        let decoded = array.execute(cx)?;
        let mut best = self.built_in(&decoded, cx)?;
        let without_schemes = Self::with_planner(self.planner);
        for scheme in &self.schemes {
            if let Some(offered) = scheme.compress(&decoded, &without_schemes, cx)?
                && offered.serialize(cx)?.data_bytes() < best.serialize(cx)?.data_bytes()
            {
                best = offered;
            }
        }
        Ok(best)
    }

    fn built_in(&self, decoded: &Canonical, cx: &mut Context) -> Result<Array> {
        let dtype = decoded.dtype().clone();
        let len = decoded.len();
        let nulls = decoded.nulls();
        if len == 0 {
            return plain(decoded, cx);
        }
        if decoded.null_count() == len && !dtype.is_nested() {
            return Array::constant(dtype, Value::Null, len);
        }
        // Times keep their type, because timestamps have an encoding of their own.
        if dtype.temporal().is_none()
            && let Some(storage) = dtype.wrapped()
        {
            return self.wrapped(decoded, storage, cx);
        }

        // What lies under a null is cleared first, so that it does not change the result.
        let without_nulls = match decoded.values() {
            Values::Null => return Array::constant(dtype, Value::Null, len),
            Values::Fixed(_) => return self.planner.fixed(decoded, cx),
            Values::Strings(strings) => return self.planner.strings(&dtype, strings, nulls, cx),
            Values::List(lists) => return self.lists(decoded, lists, ListBounds::Offsets, cx),
            Values::Bool(bits) => match nulls {
                Some(nulls) => self.planner.bools(&(bits & nulls.inner()), DType::BOOL),
                None => self.planner.bools(bits, dtype),
            }
            .build()?,
            Values::Struct(fields) => {
                let mut compressed = Vec::with_capacity(fields.len());
                for field in fields {
                    compressed.push(self.compress(&field.clone().blanked(nulls)?, cx)?);
                }
                Struct::of(dtype, len, compressed)?
            }
            Values::FixedList(elements) => {
                let hidden = nulls.map(|nulls| nulls.expand(elements.len() / len));
                let elements = elements.clone().blanked(hidden.as_ref())?;
                FixedList::of(dtype, len, self.compress(&elements, cx)?)?
            }
        };
        self.planner.masked(without_nulls, nulls)
    }

    /// An extension type or a map, around its compressed `storage`.
    fn wrapped(&self, decoded: &Canonical, storage: DType, cx: &mut Context) -> Result<Array> {
        let inner = decoded.clone().with_dtype(storage)?;
        let compressed = match (decoded.dtype().kind(), inner.values()) {
            (Kind::Map { .. }, Values::List(entries)) => {
                self.lists(&inner, entries, ListBounds::StartsAndSizes, cx)?
            }
            _ => self.compress(&inner.into(), cx)?,
        };
        Wrapper::of(decoded.dtype().clone(), compressed)
    }

    fn lists(
        &self,
        decoded: &Canonical,
        lists: &Lists,
        bounds: ListBounds,
        cx: &mut Context,
    ) -> Result<Array> {
        let dtype = decoded.dtype().clone();
        let (offsets, elements) = lists.end_to_end(decoded.nulls(), cx)?;
        let elements = self.compress(&elements, cx)?;
        // Other readers add in the type of the offsets, so it must hold the number of elements.
        let ptype = PType::holding(elements.len() as u64).max_width(2);
        let compress_bounds =
            |values: &[i32]| self.planner.plan(Numbers::of(ptype, values)).build();
        let array = match bounds {
            ListBounds::Offsets => List::of(dtype, elements, compress_bounds(&offsets)?)?,
            ListBounds::StartsAndSizes => {
                let sizes: Vec<_> = offsets.lengths().map(|size| size as i32).collect();
                let starts = compress_bounds(&offsets[..sizes.len()])?;
                ListView::of(dtype, elements, starts, compress_bounds(&sizes)?)?
            }
        };
        self.planner.masked(array, decoded.nulls())
    }
}
