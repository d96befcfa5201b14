//! Dates, times, timestamps and durations: extension types over integers.

use std::fmt;

use super::{DType, Kind, PType};

/// What one tick of a date, time or timestamp stands for. The discriminants are the format's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum TimeUnit {
    Nanosecond,
    Microsecond,
    Millisecond,
    Second,
    Day,
}

use TimeUnit::*;

impl TimeUnit {
    /// The unit that the format numbers `code`.
    fn from_code(code: u8) -> Option<Self> {
        let all = [Nanosecond, Microsecond, Millisecond, Second, Day];
        all.into_iter().find(|&unit| unit as u8 == code)
    }

    /// The length of a tick.
    pub fn nanoseconds(self) -> i64 {
        match self {
            Nanosecond => 1,
            Microsecond => 1_000,
            Millisecond => 1_000_000,
            Second => 1_000_000_000,
            Day => 86_400_000_000_000,
        }
    }

    fn symbol(self) -> &'static str {
        match self {
            Nanosecond => "ns",
            Microsecond => "us",
            Millisecond => "ms",
            Second => "s",
            Day => "days",
        }
    }
}

const DATE: &str = "vortex.date";
const TIME: &str = "vortex.time";
const TIMESTAMP: &str = "vortex.timestamp";
const DURATION: &str = "vortex.duration";

/// Whether `id` is that of a temporal extension.
pub(super) fn is_temporal_id(id: &str) -> bool {
    matches!(id, DATE | TIME | TIMESTAMP | DURATION)
}

/// The extension types for time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Temporal<'a> {
    /// Days or milliseconds since 1970.
    Date(TimeUnit),
    /// Ticks since midnight.
    Time(TimeUnit),
    /// Ticks since 1970, in UTC if there is a zone.
    Timestamp(TimeUnit, Option<&'a str>),
    /// Elapsed ticks. It is outside the core editions, so it is read and never written.
    Duration(TimeUnit),
}

impl Temporal<'_> {
    fn id(self) -> &'static str {
        match self {
            Self::Date(_) => DATE,
            Self::Time(_) => TIME,
            Self::Timestamp(..) => TIMESTAMP,
            Self::Duration(_) => DURATION,
        }
    }

    /// The type of the stored integers, if the format allows the unit.
    fn storage(self) -> Option<PType> {
        match self {
            Self::Date(Day) | Self::Time(Second | Millisecond) => Some(PType::I32),
            Self::Date(Millisecond) => Some(PType::I64),
            Self::Date(_) | Self::Time(Day) | Self::Timestamp(Day, _) | Self::Duration(Day) => None,
            _ => Some(PType::I64),
        }
    }

    /// The unit of the stored integers.
    pub fn unit(self) -> TimeUnit {
        match self {
            Self::Date(unit)
            | Self::Time(unit)
            | Self::Timestamp(unit, _)
            | Self::Duration(unit) => unit,
        }
    }

    /// The extension dtype. With a unit that the format does not allow, or a zone of more than 65,535 bytes, it is
    /// malformed: it has no [`DType::temporal`], and cannot be stored.
    pub fn dtype(self, nullable: bool) -> DType {
        // The metadata is the unit, and for a timestamp then the zone's length and the zone.
        let mut metadata = vec![self.unit() as u8];
        if let Self::Timestamp(_, zone) = self {
            let zone = zone.unwrap_or_default();
            if let Ok(len) = u16::try_from(zone.len()) {
                metadata.extend(len.to_le_bytes());
                metadata.extend(zone.as_bytes());
            }
        }
        let storage = DType::primitive(self.storage().unwrap_or(PType::I64), nullable);
        DType::extension(self.id(), storage, metadata)
    }
}

impl DType {
    /// What this type says of time, if it is a well-formed temporal extension.
    pub fn temporal(&self) -> Option<Temporal<'_>> {
        let Kind::Extension(extension) = self.kind() else {
            return None;
        };
        let (&unit, rest) = extension.metadata.split_first()?;
        let unit = TimeUnit::from_code(unit)?;
        let temporal = match extension.id.as_str() {
            DATE => Temporal::Date(unit),
            TIME => Temporal::Time(unit),
            DURATION => Temporal::Duration(unit),
            TIMESTAMP => match parse_zone(rest)? {
                "" => Temporal::Timestamp(unit, None),
                zone => Temporal::Timestamp(unit, Some(zone)),
            },
            _ => return None,
        };
        (extension.storage == Kind::Primitive(temporal.storage()?)).then_some(temporal)
    }
}

fn parse_zone(bytes: &[u8]) -> Option<&str> {
    let (len, rest) = bytes.split_first_chunk()?;
    let len = usize::from(u16::from_le_bytes(*len));
    str::from_utf8(rest.get(..len)?).ok()
}

impl fmt::Display for Temporal<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.id().trim_start_matches("vortex.");
        let unit = self.unit().symbol();
        match self {
            Self::Timestamp(_, Some(zone)) => write!(f, "{name}({unit}, {zone})"),
            _ => write!(f, "{name}({unit})"),
        }
    }
}

/// Whether `zone` is a name for UTC, in the time zone database or in ISO 8601.
pub fn is_utc(zone: &str) -> bool {
    const SPELLINGS: [&str; 10] = [
        "UTC",
        "UCT",
        "GMT",
        "Universal",
        "Zulu",
        "Z",
        "+00",
        "+0000",
        "+00:00",
        "-00:00",
    ];
    let name = zone.strip_prefix("Etc/").unwrap_or(zone);
    SPELLINGS
        .iter()
        .any(|spelling| spelling.eq_ignore_ascii_case(name))
}
