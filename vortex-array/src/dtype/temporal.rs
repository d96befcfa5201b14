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
    /// The length of a tick.
    pub fn nanoseconds(self) -> i64 {
        [1, 1_000, 1_000_000, 1_000_000_000, 86_400_000_000_000][self as usize]
    }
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
    fn parts(self) -> (&'static str, TimeUnit, Option<PType>) {
        match self {
            Self::Date(unit @ Day) => ("vortex.date", unit, Some(PType::I32)),
            Self::Date(unit) => (
                "vortex.date",
                unit,
                (unit == Millisecond).then_some(PType::I64),
            ),
            Self::Time(unit @ (Second | Millisecond)) => ("vortex.time", unit, Some(PType::I32)),
            Self::Time(unit) => ("vortex.time", unit, (unit != Day).then_some(PType::I64)),
            Self::Timestamp(unit, _) => (
                "vortex.timestamp",
                unit,
                (unit != Day).then_some(PType::I64),
            ),
            Self::Duration(unit) => ("vortex.duration", unit, (unit != Day).then_some(PType::I64)),
        }
    }

    /// The unit of the stored integers.
    pub fn unit(self) -> TimeUnit {
        self.parts().1
    }

    /// The extension dtype. A zone may have up to 65,535 bytes.
    pub fn dtype(self, nullable: bool) -> DType {
        let (id, unit, storage) = self.parts();
        let mut metadata = vec![unit as u8];
        if let Self::Timestamp(_, zone) = self {
            let zone = zone.unwrap_or_default();
            metadata.extend(
                (zone.len() as u16)
                    .to_le_bytes()
                    .iter()
                    .chain(zone.as_bytes()),
            );
        }
        DType::extension(
            id,
            DType::primitive(storage.unwrap_or(PType::I64), nullable),
            metadata,
        )
    }
}

impl DType {
    /// What this type says of time, if it is a well-formed temporal extension.
    pub fn temporal(&self) -> Option<Temporal<'_>> {
        let Kind::Extension(extension) = self.kind() else {
            return None;
        };
        let (&unit, rest) = extension.metadata.split_first()?;
        let unit = *[Nanosecond, Microsecond, Millisecond, Second, Day].get(usize::from(unit))?;
        let temporal = match extension.id.as_str() {
            "vortex.date" => Temporal::Date(unit),
            "vortex.time" => Temporal::Time(unit),
            "vortex.duration" => Temporal::Duration(unit),
            "vortex.timestamp" => {
                let (len, zone) = rest.split_first_chunk()?;
                let zone =
                    str::from_utf8(zone.get(..usize::from(u16::from_le_bytes(*len)))?).ok()?;
                Temporal::Timestamp(unit, Some(zone).filter(|zone| !zone.is_empty()))
            }
            _ => return None,
        };
        (extension.storage == Kind::Primitive(temporal.parts().2?)).then_some(temporal)
    }
}

impl fmt::Display for Temporal<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (id, unit, _) = self.parts();
        write!(
            f,
            "{}({}",
            id.trim_start_matches("vortex."),
            ["ns", "us", "ms", "s", "days"][unit as usize]
        )?;
        if let Self::Timestamp(_, Some(zone)) = self {
            write!(f, ", {zone}")?;
        }
        f.write_str(")")
    }
}
