//! Logical types, which say nothing of how values are stored.

mod flatbuffer;
mod protobuf;
mod ptype;
mod temporal;
mod validate;

use std::fmt;
use std::sync::{Arc, LazyLock};

use itertools::Itertools;
pub(crate) use protobuf::DTypeMessage;
pub use ptype::PType;
pub use temporal::{Temporal, TimeUnit, is_utc};
use vortex_buffer::{Result, ensure};

/// The most digits in a decimal: as many as 256 bits always hold.
pub(crate) const MAX_DECIMAL_DIGITS: u8 = 76;
/// The most digits that 128 bits always hold.
const MAX_NARROW_DECIMAL_DIGITS: u8 = 38;

/// The most levels of types inside a type. Code that follows a type calls itself for each, so this bounds its stack.
/// It holds every type that can be stored, even if each container is a map, which takes two levels.
const MAX_LEVELS: u8 = 64;
/// What a type with more levels becomes.
const TOO_DEEP: &str = "nested more than 64 deep";

/// A logical type and its nullability. Cloning is cheap.
///
/// ```
/// use vortex_array::{DType, Field, Kind, PType};
///
/// let tags = DType::list(DType::new(Kind::Utf8, false), true);
/// let row = DType::structure([Field::new("id", PType::U64.into()), Field::new("tags", tags)], false);
/// assert_eq!(row.to_string(), "{id: u64, tags: list(utf8)?}");
/// assert_eq!(row.fields().unwrap()[0].dtype.width(), Some(8));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DType {
    kind: Kind,
    nullable: bool,
    /// The levels of types inside it.
    levels: u8,
}

/// A logical type apart from its nullability.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Only nulls.
    Null,
    /// True or false.
    Bool,
    /// An integer or a float.
    Primitive(PType),
    /// An integer of 1 to 76 digits, times ten to the power of minus `scale`.
    Decimal {
        /// The number of digits.
        precision: u8,
        /// How many of them follow the point.
        scale: i8,
    },
    /// Text.
    Utf8,
    /// Bytes.
    Binary,
    /// Named fields.
    Struct(Arc<[Field]>),
    /// Any number of elements.
    List(Arc<DType>),
    /// A fixed number of elements.
    FixedList(Arc<DType>, u32),
    /// A list of entries.
    Map {
        /// A non-nullable struct of a non-nullable key and a value.
        entry: Arc<DType>,
        /// The producer's claim about each row.
        keys_sorted: bool,
    },
    /// A meaning given to another type, such as a date.
    Extension(Arc<Extension>),
    /// Semi-structured values in the Parquet Variant encoding.
    Variant,
    /// A stored type that this library lacks. Its columns cannot be read, but their neighbours can.
    Unsupported(&'static str),
}

/// A field of a struct.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    /// Its name.
    pub name: String,
    /// Its type.
    pub dtype: DType,
}

/// An extension type. Its values are those of its storage.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Extension {
    /// Names the meaning, such as `vortex.date`.
    pub id: String,
    /// The type of the values.
    pub storage: Kind,
    /// Parameters, in a form that `id` defines.
    pub metadata: Vec<u8>,
}

/// The shape that decoded values take. Many types share one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form<'a> {
    /// No values at all.
    Null,
    /// A bitmap.
    Bool,
    /// This many bytes a value. Decimals take 16, or 32 above 38 digits.
    Fixed(usize),
    /// Text or bytes.
    Strings,
    /// An array for each field. A variant has two binary fields, `metadata` and `value`.
    Struct(&'a [Field]),
    /// This many elements a row.
    FixedList(&'a DType, usize),
    /// A range of elements a row.
    List(&'a DType),
}

static VARIANT_FIELDS: LazyLock<[Field; 2]> = LazyLock::new(|| {
    [
        Field::new("metadata", DType::new(Kind::Binary, false)),
        Field::new("value", DType::new(Kind::Binary, true)),
    ]
});

impl Kind {
    /// The levels of types inside it.
    fn levels(&self) -> u8 {
        let mut extensions = 0u8;
        let mut kind = self;
        while let Self::Extension(extension) = kind {
            extensions = extensions.saturating_add(1);
            kind = &extension.storage;
        }
        let levels = match kind {
            Self::Struct(fields) => {
                1 + fields
                    .iter()
                    .map(|field| field.dtype.levels)
                    .max()
                    .unwrap_or(0)
            }
            Self::List(inner) | Self::FixedList(inner, _) | Self::Map { entry: inner, .. } => {
                1 + inner.levels
            }
            Self::Unsupported(TOO_DEEP) => MAX_LEVELS + 1,
            _ => 0,
        };
        levels.saturating_add(extensions)
    }
}

impl Field {
    /// A field of this name and type.
    pub fn new(name: impl Into<String>, dtype: DType) -> Self {
        Self {
            name: name.into(),
            dtype,
        }
    }
}

impl DType {
    /// The non-nullable bool of validity and of filter results.
    pub const BOOL: Self = Self {
        kind: Kind::Bool,
        nullable: false,
        levels: 0,
    };
    /// The most containers that the format allows around a leaf type.
    pub const MAX_NESTING: usize = 31;

    /// A type. [`Kind::Null`] is nullable whatever is asked. One that is nested more than 64 deep becomes
    /// [`Kind::Unsupported`], and no array can be made of it.
    pub fn new(kind: Kind, nullable: bool) -> Self {
        let levels = kind.levels();
        if levels > MAX_LEVELS {
            return Self {
                kind: Kind::Unsupported(TOO_DEEP),
                nullable,
                levels: MAX_LEVELS + 1,
            };
        }
        Self {
            nullable: nullable || matches!(kind, Kind::Null),
            kind,
            levels,
        }
    }

    /// Refuses a type that was nested too deep.
    pub(crate) fn check_nesting(&self) -> Result<()> {
        ensure!(self.levels <= MAX_LEVELS, Limit, "a type is {TOO_DEEP}");
        Ok(())
    }

    /// An integer or float type.
    pub fn primitive(ptype: PType, nullable: bool) -> Self {
        Self::new(Kind::Primitive(ptype), nullable)
    }

    /// A struct of these fields.
    pub fn structure(fields: impl IntoIterator<Item = Field>, nullable: bool) -> Self {
        Self::new(Kind::Struct(fields.into_iter().collect()), nullable)
    }

    /// A list of `element`s.
    pub fn list(element: Self, nullable: bool) -> Self {
        Self::new(Kind::List(Arc::new(element)), nullable)
    }

    /// A map from `key`s to `value`s.
    pub fn map(key: &Self, value: Self, keys_sorted: bool, nullable: bool) -> Self {
        let key = Field::new("key", key.with_nullable(false));
        let value = Field::new("value", value);
        let entry = Arc::new(Self::structure([key, value], false));
        Self::new(Kind::Map { entry, keys_sorted }, nullable)
    }

    /// An extension type with the nullability of its storage.
    pub fn extension(id: impl Into<String>, storage: Self, metadata: Vec<u8>) -> Self {
        let extension = Extension {
            id: id.into(),
            storage: storage.kind,
            metadata,
        };
        Self::new(Kind::Extension(Arc::new(extension)), storage.nullable)
    }

    /// The type apart from its nullability.
    #[inline]
    pub fn kind(&self) -> &Kind {
        &self.kind
    }

    /// Whether a row may be null.
    #[inline]
    pub fn is_nullable(&self) -> bool {
        self.nullable
    }

    /// The same type with this nullability.
    pub fn with_nullable(&self, nullable: bool) -> Self {
        Self {
            nullable: nullable || matches!(self.kind, Kind::Null),
            ..self.clone()
        }
    }

    /// Whether an array of `other` may stand where this type is declared: it is the same, or has fewer nulls.
    #[inline]
    pub(crate) fn admits(&self, other: &Self) -> bool {
        if other.nullable && !self.nullable {
            return false;
        }
        // This is asked of each chunk, and numbers need no call to the general comparison.
        match (&self.kind, &other.kind) {
            (Kind::Primitive(ours), Kind::Primitive(theirs)) => ours == theirs,
            (ours, theirs) => ours == theirs,
        }
    }

    /// The kind beneath any extensions.
    #[inline]
    pub fn storage_kind(&self) -> &Kind {
        let mut kind = &self.kind;
        while let Kind::Extension(extension) = kind {
            kind = &extension.storage;
        }
        kind
    }

    /// The type that an extension or a map wraps.
    pub fn wrapped(&self) -> Option<Self> {
        match &self.kind {
            Kind::Extension(extension) => Some(Self::new(extension.storage.clone(), self.nullable)),
            Kind::Map { entry, .. } => Some(Self::new(Kind::List(entry.clone()), self.nullable)),
            _ => None,
        }
    }

    /// The integer or float type of the storage.
    #[inline]
    pub fn ptype(&self) -> Option<PType> {
        match self.storage_kind() {
            Kind::Primitive(ptype) => Some(*ptype),
            _ => None,
        }
    }

    /// The fields, if this is a struct.
    pub fn fields(&self) -> Option<&[Field]> {
        match &self.kind {
            Kind::Struct(fields) => Some(fields),
            _ => None,
        }
    }

    /// Whether the storage is text.
    pub fn is_utf8(&self) -> bool {
        matches!(self.storage_kind(), Kind::Utf8)
    }

    /// The shape of decoded values.
    #[inline]
    pub fn form(&self) -> Form<'_> {
        match self.storage_kind() {
            Kind::Null | Kind::Unsupported(_) | Kind::Extension(_) => Form::Null,
            Kind::Bool => Form::Bool,
            Kind::Primitive(ptype) => Form::Fixed(ptype.width()),
            Kind::Decimal { precision, .. } if *precision <= MAX_NARROW_DECIMAL_DIGITS => {
                Form::Fixed(16)
            }
            Kind::Decimal { .. } => Form::Fixed(32),
            Kind::Utf8 | Kind::Binary => Form::Strings,
            Kind::Struct(fields) => Form::Struct(fields),
            Kind::Variant => Form::Struct(&*VARIANT_FIELDS),
            Kind::FixedList(element, size) => Form::FixedList(element, *size as usize),
            Kind::List(element) | Kind::Map { entry: element, .. } => Form::List(element),
        }
    }

    /// The bytes that a value takes in a decoded block, for the types that are read by blocks. A bool takes one.
    #[inline]
    pub fn width(&self) -> Option<usize> {
        match self.form() {
            Form::Bool => Some(1),
            Form::Fixed(width) => Some(width),
            _ => None,
        }
    }

    /// Whether values are made of other arrays' values.
    #[inline]
    pub fn is_nested(&self) -> bool {
        matches!(
            self.storage_kind(),
            Kind::Struct(_)
                | Kind::Variant
                | Kind::FixedList(..)
                | Kind::List(_)
                | Kind::Map { .. }
        )
    }
}

impl From<PType> for DType {
    fn from(ptype: PType) -> Self {
        Self::primitive(ptype, false)
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.kind {
            Kind::Null => return f.write_str("null"),
            Kind::Bool => f.write_str("bool"),
            Kind::Primitive(ptype) => write!(f, "{ptype}"),
            Kind::Decimal { precision, scale } => write!(f, "decimal({precision}, {scale})"),
            Kind::Utf8 => f.write_str("utf8"),
            Kind::Binary => f.write_str("binary"),
            Kind::Struct(fields) => {
                let fields = fields
                    .iter()
                    .map(|field| format!("{}: {}", field.name, field.dtype));
                write!(f, "{{{}}}", fields.format(", "))
            }
            Kind::List(element) => write!(f, "list({element})"),
            Kind::FixedList(element, size) => write!(f, "list({element}, {size})"),
            Kind::Map { entry, .. } => write!(f, "map{entry}"),
            Kind::Extension(extension) => match self.temporal() {
                Some(temporal) => write!(f, "{temporal}"),
                None => {
                    let storage = Self::new(extension.storage.clone(), false);
                    write!(f, "{}({storage})", extension.id)
                }
            },
            Kind::Variant => f.write_str("variant"),
            Kind::Unsupported(name) => f.write_str(name),
        }?;
        if self.nullable {
            f.write_str("?")?;
        }
        Ok(())
    }
}
