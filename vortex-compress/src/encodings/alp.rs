//! ALP: floats as their decimal digits. Floats that have none are patches over this node.

use arrow_buffer::i256;
use bytemuck::cast_slice_mut;
use vortex_array::compute::float_key;
use vortex_array::encodings::PatchesMessage;
use vortex_array::filter::{Check, IntervalSet, ValuePredicate};
use vortex_array::{
    Array, Context, DType, Encoding, Frame, PType, Result, Selection, Step, Stored, Valid, Wire,
    ensure,
};
use vortex_codec::Integer;
use vortex_codec::alp::{AlpFloat, Exponents};

/// Each edge of a predicate takes a search, so a long list is compared with the decoded floats.
const MOST_EDGES: usize = 64;

/// Floats that were decimals once. The only child has their digits.
#[derive(Clone, Debug)]
pub struct Alp(Exponents);

/// The tag of [`Message::patches`].
const PATCHES_FIELD: u32 = 3;

#[derive(prost::Message)]
struct Message {
    #[prost(uint32, tag = "1")]
    up: u32,
    #[prost(uint32, tag = "2")]
    down: u32,
    #[prost(message, optional, tag = "3")]
    patches: Option<PatchesMessage>,
}

impl Alp {
    /// The floats that `integers`, of 32 or 64 bits, stand for.
    pub fn of(integers: Array, exponents: Exponents) -> Result<Array> {
        let (ptype, powers) = match integers.integer_type()? {
            PType::I32 => (PType::F32, f32::UP.len()),
            PType::I64 => (PType::F64, f64::UP.len()),
            // No exponents suit another type.
            other => (other, 0),
        };
        ensure!(
            exponents.up.max(exponents.down) < powers,
            Corrupt,
            "{exponents:?} do not suit {ptype}"
        );
        let dtype = DType::primitive(ptype, integers.dtype().is_nullable());
        Ok(Array::new(
            Self(exponents),
            dtype,
            integers.len(),
            vec![integers],
        ))
    }

    pub(super) fn load(node: &Stored<'_>) -> Result<Array> {
        let ptype = node.ptype(PType::is_float)?;
        let message: Message = node.message()?;
        let integer_type = PType::integer(ptype.width(), true);
        let dtype = DType::primitive(integer_type, node.dtype.is_nullable());
        let exponents = Exponents {
            up: message.up as usize,
            down: message.down as usize,
        };
        let array = Self::of(node.child(0, dtype, node.len)?, exponents)?;
        match message.patches {
            Some(patches) => patches.apply(node, 1, array),
            None => Ok(array),
        }
    }

    /// The least integer whose float has an order key of `edge` or more. Floats never fall as their integers grow, so
    /// a binary search finds it.
    fn first_reaching<F: AlpFloat>(&self, edge: &i256) -> i256 {
        let mut low = -1i128 << (F::Int::BITS - 1);
        let mut high = 1i128 << (F::Int::BITS - 1);
        while low < high {
            let middle = (low + high) >> 1;
            let float: F = self.0.decode_one(F::Int::truncate(middle as u64));
            let key = float_key(bytemuck::cast::<F, F::Int>(float));
            if i256::from_i128(key.into()) < *edge {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        i256::from_i128(low)
    }
}

impl Encoding for Alp {
    fn id(&self) -> &'static str {
        "vortex.alp"
    }

    fn wire(&self, array: &Array, _: &mut Context) -> Result<Option<Wire>> {
        let message = Message {
            up: self.0.up as u32,
            down: self.0.down as u32,
            patches: None,
        };
        Ok(Some(Wire {
            patches_field: Some(PATCHES_FIELD),
            ..Wire::of(array).message(&message)
        }))
    }

    fn execute(&self, frame: &mut Frame<'_>) -> Result<Step> {
        frame.append_blocks()
    }

    fn read(
        &self,
        array: &Array,
        rows: Selection<'_>,
        out: &mut [u8],
        cx: &mut Context,
    ) -> Result<Valid> {
        let valid = array.child(0).read(rows, out, cx)?;
        match out.len() / rows.len() {
            4 => self.0.decode::<f32>(cast_slice_mut(out)),
            _ => self.0.decode::<f64>(cast_slice_mut(out)),
        }
        Ok(valid)
    }

    /// Moves each edge of the predicate onto the integers, which then need no conversion.
    fn matches(
        &self,
        array: &Array,
        predicate: &ValuePredicate,
        cx: &mut Context,
    ) -> Result<Option<Array>> {
        if matches!(predicate.check(), Check::Valid) {
            return Ok(Some(array.child(0).matches(predicate, cx)?));
        }
        let Check::Numbers(floats) = predicate.check() else {
            return Ok(None);
        };
        if floats.edges().len() > MOST_EDGES {
            return Ok(None);
        }
        let edges = floats
            .edges()
            .iter()
            .map(|edge| match array.dtype().width() {
                Some(4) => self.first_reaching::<f32>(edge),
                _ => self.first_reaching::<f64>(edge),
            });
        let integers = IntervalSet::from_edges(floats.starts_inside(), edges);
        Ok(Some(array.child(0).matches(&integers.into(), cx)?))
    }
}
