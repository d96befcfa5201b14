//! What the files prove, as messages for another process.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{Result, plan_datafusion_err};
use datafusion_proto::protobuf::ArrowType;
use prost::Message;

use crate::kernels::Narrowing;

#[derive(Message)]
pub struct NarrowingMessage {
    #[prost(message, required, tag = "1")]
    wide: ArrowType,
    #[prost(sint64, tag = "2")]
    least_high: i64,
    #[prost(uint64, tag = "3")]
    least_low: u64,
    #[prost(uint64, tag = "4")]
    span: u64,
    #[prost(uint32, optional, tag = "5")]
    longest_string: Option<u32>,
}

impl NarrowingMessage {
    pub fn new(narrowing: &Narrowing) -> Result<Self> {
        Ok(Self {
            wide: narrowing.wide_type().try_into()?,
            least_high: (narrowing.least() >> 64) as i64,
            least_low: narrowing.least() as u64,
            span: narrowing.span(),
            longest_string: narrowing.longest_string().map(|bytes| bytes as u32),
        })
    }

    pub fn narrowing(&self) -> Result<Narrowing> {
        let wide = DataType::try_from(&self.wide)?;
        let least = i128::from(self.least_high) << 64 | i128::from(self.least_low);
        let longest_string = self.longest_string.map(|bytes| bytes as usize);
        Narrowing::from_parts(&wide, least, self.span, longest_string)
            .ok_or_else(|| plan_datafusion_err!("a plan has bounds that {wide} cannot have"))
    }
}

/// How one column of an operator can be narrowed, if it can.
#[derive(Message)]
pub struct ColumnMessage {
    #[prost(message, optional, tag = "1")]
    narrowing: Option<NarrowingMessage>,
}

impl ColumnMessage {
    pub fn for_each(narrowings: &[Option<Narrowing>]) -> Result<Vec<Self>> {
        let mut columns = Vec::with_capacity(narrowings.len());
        for narrowing in narrowings {
            let narrowing = narrowing.as_ref().map(NarrowingMessage::new).transpose()?;
            columns.push(Self { narrowing });
        }
        Ok(columns)
    }

    pub fn narrowings(columns: &[Self]) -> Result<Vec<Option<Narrowing>>> {
        let messages = columns.iter().map(|column| column.narrowing.as_ref());
        messages
            .map(|message| message.map(NarrowingMessage::narrowing).transpose())
            .collect()
    }
}

/// No codec is asked for an expression that goes to a worker, but a function is found there by its name. So a narrowing
/// or a widening is sent as a call of this one, on the input and the bytes of a [`ResizingMessage`].
pub const RESIZE_FUNCTION: &str = "vortex_resize";

#[derive(Message)]
pub struct ResizingMessage {
    #[prost(message, required, tag = "1")]
    pub narrowing: NarrowingMessage,
    #[prost(bool, tag = "2")]
    pub is_widening: bool,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn narrowings_arrive_as_they_were_sent() {
        let narrowings = [
            None,
            Narrowing::integers(&DataType::Int64, i64::MIN.into(), -7),
            Narrowing::integers(&DataType::UInt64, 9, u64::MAX.into()),
            Narrowing::integers(&DataType::Decimal128(38, 2), -(1 << 100), 5 - (1 << 100)),
            Narrowing::strings(&DataType::Utf8View, 3, Some([b"AIR", b"SEA"])),
            Narrowing::strings(&DataType::Binary, 7, None),
        ];
        assert_eq!(narrowings.iter().flatten().count(), 5);
        let mut sent = ColumnMessage::for_each(&narrowings).unwrap();
        assert_eq!(ColumnMessage::narrowings(&sent).unwrap(), narrowings);

        sent[4].narrowing.as_mut().unwrap().longest_string = Some(8);
        assert!(ColumnMessage::narrowings(&sent).is_err());
    }
}
