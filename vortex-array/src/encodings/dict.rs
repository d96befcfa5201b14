use arrow_buffer::i256;
use vortex_buffer::{BLOCK, Result, Rows, Selection, Valid, ensure};

use crate::filter::{IntervalSet, ValuePredicate};
use crate::{Array, Canonical, Cells, Context, Encoding, Frame, Step, Stored, Wire};

/// Each row is a code that names one of the values. The children are the codes and the values.
#[derive(Clone, Debug)]
pub struct Dict;

#[derive(prost::Message)]
struct Message {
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
        let dtype = values
            .dtype()
            .with_nullable(values.dtype().is_nullable() || codes.dtype().is_nullable());
        Ok(Self::new(Dict, dtype, codes.len(), vec![codes, values]))
    }
}

impl Dict {
    pub(super) fn load(node: &Stored<'_>) -> Result<Array> {
        let message: Message = node.message()?;
        let nullable = message.codes_nullable.unwrap_or(node.dtype.is_nullable());
        let codes = node.integer_child(0, message.codes_ptype, nullable, node.len)?;
        Array::dict(
            codes,
            node.child(1, node.dtype.clone(), message.values as usize)?,
        )
    }

    /// The wanted rows as a dictionary of just the values that they use.
    fn narrowed(codes: &Array, values: &Array, rows: &Rows, cx: &mut Context) -> Result<Array> {
        let decoded = Array::from(codes.execute_rows(rows.clone(), cx)?);
        let nulls = decoded.encoded_as::<Canonical>().and_then(Canonical::nulls);
        let mut indices = decoded.integers::<u64>((0..rows.len()).into(), cx)?;
        if let Some(nulls) = nulls {
            (!nulls.inner())
                .set_indices()
                .for_each(|row| indices[row] = 0);
        }
        let len = values.len();
        ensure!(
            indices.iter().all(|&code| code < len as u64),
            Corrupt,
            "a code past the end of a dictionary of {len}"
        );
        values
            .take(bytemuck::cast_slice(&indices))?
            .with_nulls(nulls)
    }
}

impl Encoding for Dict {
    fn id(&self) -> &'static str {
        "vortex.dict"
    }

    fn wire(&self, array: &Array, _: &mut Context) -> Result<Option<Wire>> {
        let (codes, Ok(values)) = (array.child(0), u32::try_from(array.child(1).len())) else {
            return Ok(None);
        };
        let codes_nullable = Some(codes.dtype().is_nullable());
        Ok(Some(Wire::of(array).message(&Message {
            values,
            codes_ptype: codes.integer_type()? as u32,
            codes_nullable,
        })))
    }

    fn execute(&self, frame: &mut Frame<'_>) -> Result<Step> {
        let (codes, values, rows) = (frame.array.child(0), frame.array.child(1), frame.rows);
        if values.len() > BLOCK.max(rows.len().saturating_mul(8))
            && values.cached_cells().get().is_none()
        {
            return Ok(Step::Become(
                Self::narrowed(codes, values, rows, frame.cx)?,
                (0..rows.len()).into(),
            ));
        }
        let (nulls, taken) = match frame.input.take() {
            _ if values.dtype().width().is_some() => return frame.append_blocks(),
            Some(nested) => Cells::new(nested, frame.cx)?.take(codes, rows, frame.cx)?,
            None if values.dtype().is_nested() => {
                return Ok(Step::Need(values.clone(), (0..values.len()).into()));
            }
            None => values.cells(frame.cx)?.take(codes, rows, frame.cx)?,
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
        array
            .child(1)
            .cells(cx)?
            .look_up(array.child(0), rows, out, cx)
    }

    fn matches(
        &self,
        array: &Array,
        test: &ValuePredicate,
        cx: &mut Context,
    ) -> Result<Option<Array>> {
        let (codes, values) = (array.child(0), array.child(1));
        if values.len() > array.len().max(1 << 16) {
            return Array::dict(codes.clone(), values.matches(test, cx)?).map(Some);
        }
        let verdicts = test.once_for(values, cx)?;
        // Comparing codes with a few ranges is faster than looking each one up.
        let passing = verdicts
            .set_slices()
            .map(|(start, end)| [start, end].map(|code| i256::from_i128(code as i128)));
        let passing: Vec<_> = passing.take(ValuePredicate::FEW_INTERVALS + 1).collect();
        if passing.len() <= ValuePredicate::FEW_INTERVALS {
            return codes
                .matches(&IntervalSet::from_edges(false, passing.concat()).into(), cx)
                .map(Some);
        }
        let verdicts = Canonical::new(
            crate::DType::BOOL,
            verdicts.len(),
            None,
            crate::Values::Bool(verdicts),
        )?;
        Array::dict(codes.clone(), verdicts.into()).map(Some)
    }
}
