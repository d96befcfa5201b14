//! Dictionaries. Takes in any order are these too.

use arrow_buffer::{BooleanBuffer, i256};
use vortex_buffer::{Result, Rows, Selection, Valid, ensure};

use crate::array::Array;
use crate::array::canonical::{Canonical, Values};
use crate::array::cells::{Cells, LookupMethod};
use crate::array::encoding::{Encoding, Frame, Step};
use crate::array::filter::{IntervalSet, ValuePredicate};
use crate::array::stored::Stored;
use crate::array::wire::Wire;
use crate::context::Context;
use crate::dtype::DType;

/// Each row is a code that names one of the values. The children are the codes and the values.
#[derive(Clone, Debug)]
pub struct Dict;

const CODES: usize = 0;
const VALUES: usize = 1;

/// A block of more rows than this is likely one of many, which together use most of the values.
const FEW_ROWS: usize = 128;
/// A dictionary with as many values as 16-bit codes name is tested whole, however few its rows: other chunks share it.
const MOST_SHARED_VALUES: usize = 1 << 16;

#[derive(prost::Message)]
struct DictMessage {
    #[prost(uint32, tag = "1")]
    values: u32,
    #[prost(uint32, tag = "2")]
    codes_ptype: u32,
    #[prost(bool, optional, tag = "3")]
    codes_nullable: Option<bool>,
}

impl Array {
    /// `values[code]` for each of `codes`. A row is null where its code or its value is. Codes are checked when read.
    pub fn dict(codes: Self, values: Self) -> Result<Self> {
        codes.integer_type()?;
        let nullable = values.dtype().is_nullable() || codes.dtype().is_nullable();
        let dtype = values.dtype().with_nullable(nullable);
        Ok(Self::new(Dict, dtype, codes.len(), vec![codes, values]))
    }
}

impl Dict {
    pub(super) fn load(node: &Stored<'_>) -> Result<Array> {
        let message: DictMessage = node.message()?;
        let nullable = message.codes_nullable.unwrap_or(node.dtype.is_nullable());
        let codes = node.integer_child(CODES, message.codes_ptype, nullable, node.len)?;
        let values = node.child(VALUES, node.dtype.clone(), message.values as usize)?;
        Array::dict(codes, values)
    }

    /// The wanted rows as a dictionary of just the values that they use.
    fn narrowed(codes: &Array, values: &Array, rows: &Rows, cx: &mut Context) -> Result<Array> {
        let codes = codes.execute_rows(rows.clone(), cx)?;
        let nulls = codes.nulls().cloned();
        let mut indices = Array::from(codes).integers::<u64>((0..rows.len()).into(), cx)?;
        // Codes at null rows may be anything.
        if let Some(nulls) = &nulls {
            for row in (!nulls.inner()).set_indices() {
                indices[row] = 0;
            }
        }
        let len = values.len();
        ensure!(
            indices.iter().all(|&code| code < len as u64),
            Corrupt,
            "a code past the end of a dictionary of {len}"
        );
        values
            .take(bytemuck::cast_slice(&indices))?
            .with_nulls(nulls.as_ref())
    }
}

impl Encoding for Dict {
    fn id(&self) -> &'static str {
        "vortex.dict"
    }

    fn wire(&self, array: &Array, _: &mut Context) -> Result<Option<Wire>> {
        let codes = array.child(CODES);
        let Ok(values) = u32::try_from(array.child(VALUES).len()) else {
            return Ok(None);
        };
        let message = DictMessage {
            values,
            codes_ptype: codes.integer_type()? as u32,
            codes_nullable: Some(codes.dtype().is_nullable()),
        };
        Ok(Some(Wire::of(array).message(&message)))
    }

    fn execute(&self, frame: &mut Frame<'_>) -> Result<Step> {
        let codes = frame.array.child(CODES);
        let values = frame.array.child(VALUES);
        let rows = frame.rows;
        if values.choose_lookup(rows.len()) == LookupMethod::OneByOne {
            let narrowed = Self::narrowed(codes, values, rows, frame.cx)?;
            return Ok(Step::Become(narrowed, (0..rows.len()).into()));
        }
        if values.dtype().width().is_some() {
            // This settles it for the blocks too, however short they are.
            values.cells(frame.cx)?;
            return frame.append_blocks();
        }
        let (nulls, taken) = if values.dtype().is_nested() {
            // A nested child is only ever reached through the loop.
            let Some(decoded) = frame.input.take() else {
                return Ok(Step::Need(values.clone(), (0..values.len()).into()));
            };
            Cells::new(decoded, frame.cx)?.take(codes, rows.selection(), frame.cx)?
        } else {
            values
                .cells(frame.cx)?
                .take(codes, rows.selection(), frame.cx)?
        };
        frame.finish(nulls, taken)
    }

    fn read(
        &self,
        array: &Array,
        rows: Selection<'_>,
        out: &mut [u8],
        cx: &mut Context,
    ) -> Result<Valid> {
        let codes = array.child(CODES);
        let values = array.child(VALUES);
        if rows.len() <= FEW_ROWS && values.choose_lookup(rows.len()) == LookupMethod::OneByOne {
            let narrowed = Self::narrowed(codes, values, &rows.to_rows(), &mut cx.sibling())?;
            return narrowed.read((0..rows.len()).into(), out, cx);
        }
        values.cells(cx)?.look_up(codes, rows, out, cx)
    }

    fn matches(
        &self,
        array: &Array,
        predicate: &ValuePredicate,
        cx: &mut Context,
    ) -> Result<Option<Array>> {
        let codes = array.child(CODES);
        let values = array.child(VALUES);
        if values.len() > array.len().max(MOST_SHARED_VALUES) {
            // The verdicts stay encoded, so that only the values in use need be tested.
            let verdicts = values.matches(predicate, cx)?;
            return Ok(Some(Array::dict(codes.clone(), verdicts)?));
        }
        let verdicts = predicate.once_for(values, cx)?;
        // Comparing codes with a few ranges is faster than looking each one up.
        if let Some(passing) = few_ranges_of(&verdicts) {
            return Ok(Some(codes.matches(&passing.into(), cx)?));
        }
        let verdicts = Canonical::new(DType::BOOL, verdicts.len(), None, Values::Bool(verdicts))?;
        Ok(Some(Array::dict(codes.clone(), verdicts.into())?))
    }
}

/// The codes whose verdict is true, if they make only a few ranges.
fn few_ranges_of(verdicts: &BooleanBuffer) -> Option<IntervalSet<i256>> {
    let mut edges = Vec::new();
    for (index, (start, end)) in verdicts.set_slices().enumerate() {
        if index == ValuePredicate::FEW_INTERVALS {
            return None;
        }
        edges.push(i256::from_i128(start as i128));
        edges.push(i256::from_i128(end as i128));
    }
    Some(IntervalSet::from_edges(false, edges))
}
