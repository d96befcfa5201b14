//! Evaluating the typed tree on encoded arrays.
//!
//! A computation may fail for a row, as by overflow. That is an error only if the answer depends on it. So a branch of
//! `CASE` sees only the rows that choose it, and a term of AND or OR fails only for rows that no other term decides,
//! whichever comes first.
//!
//! A kernel does not say which rows fail. A junction that has undecided rows left when one has failed therefore fails
//! too, which is exact only for a single row. The caller then tries each half of the rows, down to one.

use arrow_array::ArrayRef;
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder, NullBuffer};
use arrow_cast::cast;
use arrow_schema::DataType;
use vortex_array::compute::elementwise;
use vortex_array::filter::Check;
use vortex_array::{Array, Canonical, Context, DType, Values};
use vortex_buffer::{Error, ErrorKind, Result, Rows, ensure};

use crate::operators::Connective;
use crate::stack::with_stack;
use crate::typed::{BoundCall, BoundExpr, BoundKind, Branch, Predicate, PredicateKind};

/// Gives all the rows of the field at a path, encoded or not.
pub type ColumnSource<'a> = &'a mut dyn FnMut(&[usize]) -> Result<Array>;

/// Whether an error of evaluation is due to the values in some row, so that other rows may have none.
pub fn is_row_failure(error: &Error) -> bool {
    error.kind() == ErrorKind::Invalid
}

impl Predicate {
    /// Which of `len` rows pass.
    pub fn evaluate(
        &self,
        len: usize,
        column: ColumnSource<'_>,
        cx: &mut Context,
    ) -> Result<BooleanBuffer> {
        let mut evaluator = Evaluator { len, column };
        if !self.computes() {
            return evaluator.test(self, &(0..len).into(), cx);
        }
        let mut parts = in_parts(len, |rows| evaluator.test(self, rows, &mut cx.sibling()))?;
        if parts.len() == 1 {
            return Ok(parts.remove(0));
        }
        let mut passing = BooleanBufferBuilder::new(len);
        for part in &parts {
            passing.append_buffer(part);
        }
        Ok(passing.finish())
    }
}

impl BoundExpr {
    /// Its values in `len` rows. They may be encoded, and may refer to the columns.
    pub fn evaluate(
        &self,
        len: usize,
        column: ColumnSource<'_>,
        cx: &mut Context,
    ) -> Result<Array> {
        let mut evaluator = Evaluator { len, column };
        let parts = in_parts(len, |rows| evaluator.value(self, rows, cx))?;
        Array::chunked(parts[0].dtype().clone(), parts)
    }
}

/// What `attempt` gives for all `len` rows, in as few parts as succeed. It fails if one row does on its own.
fn in_parts<T>(len: usize, mut attempt: impl FnMut(&Rows) -> Result<T>) -> Result<Vec<T>> {
    let mut parts = Vec::with_capacity(1);
    let mut waiting = Vec::from([Rows::from(0..len)]);
    while let Some(rows) = waiting.pop() {
        match attempt(&rows) {
            Ok(part) => parts.push(part),
            Err(error) if is_row_failure(&error) && rows.len() > 1 => {
                let half = rows.len() / 2;
                waiting.push(rows.slice(half..rows.len()));
                waiting.push(rows.slice(0..half));
            }
            Err(error) => return Err(error),
        }
    }
    Ok(parts)
}

struct Evaluator<'a> {
    len: usize,
    column: ColumnSource<'a>,
}

impl Evaluator<'_> {
    /// Which of `rows` pass.
    fn test(
        &mut self,
        predicate: &Predicate,
        rows: &Rows,
        cx: &mut Context,
    ) -> Result<BooleanBuffer> {
        match predicate.kind() {
            PredicateKind::Values(subject, test) => {
                let matches = self.value(subject, rows, cx)?.matches(test, cx)?;
                matches.trues((0..rows.len()).into(), cx)
            }
            PredicateKind::Compare(compared) => {
                let left = self.value(&compared.sides[0], rows, cx)?;
                let right = self.value(&compared.sides[1], rows, cx)?;
                compared.comparison.evaluate(&left, &right, cx)
            }
            PredicateKind::Not(inner) => Ok(!&self.test(inner, rows, cx)?),
            PredicateKind::Junction(connective, terms) => {
                self.junction(*connective, terms, rows, cx)
            }
        }
    }

    fn junction(
        &mut self,
        connective: Connective,
        terms: &[Predicate],
        rows: &Rows,
        cx: &mut Context,
    ) -> Result<BooleanBuffer> {
        let len = rows.len();
        cx.charge(len / 8)?;
        // Once this many rows pass, no further term can change the answer.
        let (mut passing, settled_at) = match connective {
            Connective::And => (BooleanBuffer::new_set(len), 0),
            Connective::Or => (BooleanBuffer::new_unset(len), len),
        };
        let mut failure = None;
        for term in terms {
            if passing.count_set_bits() == settled_at {
                break;
            }
            let cx = &mut cx.sibling();
            let own = match connective {
                _ if !term.computes() => self.test(term, rows, cx),
                Connective::And => self.test_among(term, rows, &passing, cx),
                Connective::Or => self.test_among(term, rows, &!&passing, cx),
            };
            match (own, connective) {
                (Ok(own), Connective::And) => passing = &passing & &own,
                (Ok(own), Connective::Or) => passing = &passing | &own,
                // A later term may still decide the rows for which this one fails.
                (Err(error), _) if is_row_failure(&error) => failure = failure.or(Some(error)),
                (Err(error), _) => return Err(error),
            }
        }
        match failure {
            Some(error) if passing.count_set_bits() != settled_at => Err(error),
            _ => Ok(passing),
        }
    }

    /// Which of `rows` are `undecided` and pass. Nothing is computed for the others.
    fn test_among(
        &mut self,
        predicate: &Predicate,
        rows: &Rows,
        undecided: &BooleanBuffer,
        cx: &mut Context,
    ) -> Result<BooleanBuffer> {
        if !predicate.computes() || undecided.count_set_bits() == rows.len() {
            return Ok(undecided & &self.test(predicate, rows, cx)?);
        }
        let own = self.test(predicate, &rows.filter(undecided), cx)?;
        let mut passing = BooleanBufferBuilder::new(rows.len());
        passing.append_n(rows.len(), false);
        for (slot, passes) in undecided.set_indices().zip(&own) {
            passing.set_bit(slot, passes);
        }
        Ok(passing.finish())
    }

    /// The values in `rows`.
    fn value(&mut self, expr: &BoundExpr, rows: &Rows, cx: &mut Context) -> Result<Array> {
        let dtype = expr.dtype();
        with_stack(|| match expr.kind() {
            BoundKind::Field(path) => self.field(path)?.select(rows),
            _ if rows.is_empty() => Array::chunked(dtype.clone(), Vec::new()),
            BoundKind::Constant(value) => Array::constant(dtype.clone(), value.clone(), rows.len()),
            BoundKind::Call(call) => self.call(call, dtype, rows, cx),
            BoundKind::Member(whole, index) => self.value(whole, rows, cx)?.field(*index, cx),
            BoundKind::UuidBytes(uuids) => {
                let as_bytes =
                    |uuids: &[ArrayRef], _: &mut Context| Ok(cast(&uuids[0], &DataType::Binary)?);
                elementwise(&[self.value(uuids, rows, cx)?], dtype, &as_bytes, cx)
            }
            BoundKind::Case(branches, otherwise) => self.case(branches, otherwise, dtype, rows, cx),
            BoundKind::Coalesce(choices) => self.coalesce(choices, dtype, rows, cx),
            BoundKind::Truth { is_true, is_false } => {
                let trues = self.test(is_true, rows, cx)?;
                let falses = self.test_among(is_false, rows, &!&trues, cx)?;
                let nulls = NullBuffer::new(&trues | &falses);
                let values = Values::Bool(trues);
                Ok(Canonical::new(dtype.clone(), rows.len(), Some(nulls), values)?.into())
            }
        })
    }

    fn field(&mut self, path: &[usize]) -> Result<Array> {
        let column = (self.column)(path)?;
        ensure!(
            column.len() == self.len,
            Invalid,
            "an expression on {} rows was given a column of {}",
            self.len,
            column.len()
        );
        Ok(column)
    }

    fn call(
        &mut self,
        bound: &BoundCall,
        dtype: &DType,
        rows: &Rows,
        cx: &mut Context,
    ) -> Result<Array> {
        let BoundCall {
            call,
            inputs,
            written,
        } = bound;
        let mut arguments = Vec::with_capacity(inputs.len());
        for input in inputs {
            arguments.push(self.value(input, rows, cx)?);
        }
        let result = if arguments.is_empty() {
            call.fold()
                .and_then(|scalar| Array::constant(dtype.clone(), scalar.value, rows.len()))
        } else {
            elementwise(
                &arguments,
                dtype,
                &|inputs, cx| call.evaluate(inputs, cx),
                cx,
            )
        };
        match result {
            Err(error) if is_row_failure(&error) => Err(written.blame(error)),
            other => other,
        }
    }

    fn case(
        &mut self,
        branches: &[Branch],
        otherwise: &BoundExpr,
        dtype: &DType,
        rows: &Rows,
        cx: &mut Context,
    ) -> Result<Array> {
        let mut mosaic = Mosaic::new(dtype, rows.len(), cx)?;
        let mut undecided = BooleanBuffer::new_set(rows.len());
        for Branch { condition, value } in branches {
            let chosen = self.test_among(condition, rows, &undecided, &mut cx.sibling())?;
            self.choose(value, rows, &chosen, &mut mosaic, cx)?;
            undecided = &undecided ^ &chosen;
            if undecided.count_set_bits() == 0 {
                return mosaic.finish();
            }
        }
        self.choose(otherwise, rows, &undecided, &mut mosaic, cx)?;
        mosaic.finish()
    }

    /// Gives the `chosen` ones of `rows` this value.
    fn choose(
        &mut self,
        value: &BoundExpr,
        rows: &Rows,
        chosen: &BooleanBuffer,
        mosaic: &mut Mosaic,
        cx: &mut Context,
    ) -> Result<()> {
        if chosen.count_set_bits() == 0 {
            return Ok(());
        }
        let values = match value.kind() {
            BoundKind::Constant(_) => self.value(value, &rows.slice(0..1), cx)?,
            _ => self.value(value, &rows.filter(chosen), cx)?,
        };
        mosaic.place(chosen.set_indices(), values, cx)
    }

    fn coalesce(
        &mut self,
        choices: &[BoundExpr],
        dtype: &DType,
        rows: &Rows,
        cx: &mut Context,
    ) -> Result<Array> {
        // Each choice is placed in all the rows that are still null, and the next covers those where it is null too.
        let mut mosaic = Mosaic::new(dtype, rows.len(), cx)?;
        let mut slots = Rows::from(0..rows.len());
        for choice in choices {
            let values = Array::from(self.value(choice, &rows.select(&slots), cx)?.execute(cx)?);
            let is_valid = values.matches(&Check::Valid.into(), cx)?;
            let is_valid = is_valid.trues((0..slots.len()).into(), cx)?;
            mosaic.place(slots.selection().iter(), values, cx)?;
            slots = slots.filter(&!&is_valid);
            if slots.is_empty() {
                break;
            }
        }
        mosaic.finish()
    }
}

/// An array that is put together from tiles, each of which has the values of some of its rows.
struct Mosaic {
    dtype: DType,
    tiles: Vec<Array>,
    /// The number of values in all the tiles.
    tiled: u64,
    /// For each row, the position of its value among those.
    codes: Vec<u64>,
}

impl Mosaic {
    fn new(dtype: &DType, len: usize, cx: &mut Context) -> Result<Self> {
        let mut codes = cx.vec(len)?;
        codes.resize(len, 0);
        Ok(Self {
            dtype: dtype.clone(),
            tiles: Vec::new(),
            tiled: 0,
            codes,
        })
    }

    /// `tile` has a value for each of `slots`, or one for them all.
    fn place(
        &mut self,
        slots: impl Iterator<Item = usize>,
        mut tile: Array,
        cx: &mut Context,
    ) -> Result<()> {
        // A stored duration lacks the unit that its logical type has.
        if tile.dtype().kind() != self.dtype.kind() {
            tile = Array::from_arrow_as(&tile.to_arrow(cx)?, &self.dtype, cx)?;
        }
        let step = u64::from(tile.len() > 1);
        let mut code = self.tiled;
        slots.for_each(|slot| {
            self.codes[slot] = code;
            code += step;
        });
        self.tiled += tile.len() as u64;
        self.tiles.push(tile);
        Ok(())
    }

    fn finish(self) -> Result<Array> {
        let is_one_whole_tile = self.tiles.len() == 1 && self.tiles[0].len() == self.codes.len();
        let values = Array::chunked(self.dtype, self.tiles)?;
        if is_one_whole_tile {
            return Ok(values);
        }
        Array::dict(Array::from_values(self.codes), values)
    }
}
