//! From Rust's iterators to arrays of the plain types, and back.

use arrow_array::{BinaryViewArray, BooleanArray, StringViewArray};
use arrow_buffer::{Buffer, NullBufferBuilder};
use half::f16;
use vortex_buffer::{Result, ensure};

use crate::array::Array;
use crate::array::canonical::{Canonical, Values};
use crate::context::Context;
use crate::dtype::{DType, Kind};
use crate::scalar::Native;

/// A Rust type that [`Array::iter`] can give: a number, `bool`, `String` or `Vec<u8>`.
pub trait Element: Sized {
    /// The type that holds it.
    const KIND: Kind;

    /// The value in `row` of an array whose storage is [`Element::KIND`].
    #[doc(hidden)]
    fn at(decoded: &Canonical, row: usize) -> Self;
}

impl Array {
    /// Decodes the rows and gives each as a `T`, or `None` for a null. Dates and times come as their integers.
    ///
    /// ```
    /// use vortex_array::{Array, Context};
    ///
    /// let cx = &mut Context::default();
    /// let counts = Array::from_iter([Some(2u32), None, Some(5)]);
    /// assert_eq!(counts.iter::<u32>(cx)?.flatten().sum::<u32>(), 7);
    /// assert!(counts.iter::<String>(cx).is_err());
    /// # Ok::<(), vortex_array::Error>(())
    /// ```
    pub fn iter<T: Element>(
        &self,
        cx: &mut Context,
    ) -> Result<impl ExactSizeIterator<Item = Option<T>> + DoubleEndedIterator + use<T>> {
        ensure!(
            *self.dtype().storage_kind() == T::KIND,
            Invalid,
            "values of {} cannot be read as {}",
            self.dtype(),
            DType::new(T::KIND, false)
        );
        let decoded = self.execute(cx)?;
        Ok((0..decoded.len()).map(move |row| {
            let is_null = decoded.nulls().is_some_and(|nulls| nulls.is_null(row));
            (!is_null).then(|| T::at(&decoded, row))
        }))
    }
}

macro_rules! numbers {
    ($($number:ty),*) => {$(
        impl Element for $number {
            const KIND: Kind = Kind::Primitive(Self::PTYPE);

            #[inline]
            fn at(decoded: &Canonical, row: usize) -> Self {
                decoded.fixed_unchecked()[row]
            }
        }
    )*};
}

numbers!(u8, u16, u32, u64, i8, i16, i32, i64, f16, f32, f64);

impl Element for bool {
    const KIND: Kind = Kind::Bool;

    #[inline]
    fn at(decoded: &Canonical, row: usize) -> Self {
        matches!(decoded.values(), Values::Bool(bits) if bits.value(row))
    }
}

fn bytes_at(decoded: &Canonical, row: usize) -> &[u8] {
    match decoded.values() {
        Values::Strings(strings) => strings.get(row),
        _ => &[],
    }
}

impl Element for String {
    const KIND: Kind = Kind::Utf8;

    fn at(decoded: &Canonical, row: usize) -> Self {
        Self::from_utf8_lossy(bytes_at(decoded, row)).into_owned()
    }
}

impl Element for Vec<u8> {
    const KIND: Kind = Kind::Binary;

    fn at(decoded: &Canonical, row: usize) -> Self {
        bytes_at(decoded, row).to_vec()
    }
}

impl<T: Native> FromIterator<T> for Array {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        Self::from_values(values.into_iter().collect())
    }
}

impl<T: Native> FromIterator<Option<T>> for Array {
    fn from_iter<I: IntoIterator<Item = Option<T>>>(values: I) -> Self {
        let mut nulls = NullBufferBuilder::new(0);
        let note_null = |value: Option<T>| {
            nulls.append(value.is_some());
            value.unwrap_or_default()
        };
        let numbers: Vec<T> = values.into_iter().map(note_null).collect();
        let dtype = DType::primitive(T::PTYPE, true);
        let len = numbers.len();
        let values = Values::Fixed(Buffer::from_vec(numbers));
        Canonical::new_unchecked(dtype, len, nulls.finish(), values).into()
    }
}

/// Wraps what one of Arrow's builders has collected.
fn collected(array: &dyn arrow_array::Array, kind: Kind, nullable: bool) -> Array {
    Array::from_arrow_as(array, &DType::new(kind, nullable), &mut Context::default())
        .expect("bools and views are imported as they are")
}

macro_rules! collect_by_arrow {
    ($kind:ident, $arrow:ty: $($item:ty),*) => {$(
        impl<'a> FromIterator<$item> for Array {
            fn from_iter<I: IntoIterator<Item = $item>>(values: I) -> Self {
                let values: $arrow = values.into_iter().map(Some).collect();
                collected(&values, Kind::$kind, false)
            }
        }

        impl<'a> FromIterator<Option<$item>> for Array {
            fn from_iter<I: IntoIterator<Item = Option<$item>>>(values: I) -> Self {
                let values: $arrow = values.into_iter().collect();
                collected(&values, Kind::$kind, true)
            }
        }
    )*};
}

collect_by_arrow!(Utf8, StringViewArray: &'a str, String);
collect_by_arrow!(Binary, BinaryViewArray: &'a [u8], Vec<u8>);

// Arrow's own way to collect bools asks the iterator for its exact length.
impl FromIterator<bool> for Array {
    fn from_iter<I: IntoIterator<Item = bool>>(values: I) -> Self {
        Self::from_bits(values.into_iter().collect(), None)
    }
}

impl FromIterator<Option<bool>> for Array {
    fn from_iter<I: IntoIterator<Item = Option<bool>>>(values: I) -> Self {
        let values = BooleanArray::from(Vec::from_iter(values));
        collected(&values, Kind::Bool, true)
    }
}
