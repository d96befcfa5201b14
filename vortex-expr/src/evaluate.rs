//! Evaluating the typed tree on encoded arrays.
//!
//! A computation may fail for a row, as by overflow. That is an error only if the answer depends on it. So a branch of
//! `CASE` sees only the rows that choose it, and a term of AND or OR fails only for rows that no other term decides,
//! whichever comes first.
//!
//! A kernel does not say which rows fail. So a term that fails gets a second try, on the rows that the others leave
//! undecided. If two terms spare each other's rows, that fails too, and then the rows are halved, down to single ones.

use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder, NullBuffer};
use vortex_array::compute::elementwise;
use vortex_array::filter::Check;
use vortex_array::{Array, Canonical, Context, DType, Values};
use vortex_buffer::{Error, ErrorKind, Result, Rows, ensure};

use crate::keys::uuid_bytes;
use crate::mosaic::Mosaic;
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
        let mut evaluator = Evaluator::new(len, column);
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
        let mut evaluator = Evaluator::new(len, column);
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
    /// Whether a term is on its second try. None within it gets one, or the tries would double at each level.
    is_retrying: bool,
}

impl<'a> Evaluator<'a> {
    fn new(len: usize, column: ColumnSource<'a>) -> Self {
        Self {
            len,
            column,
            is_retrying: false,
        }
    }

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
                with_stack(|| self.junction(*connective, terms, rows, cx))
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
        cx.charge(rows.len() / 8)?;
        let mut tally = Tally::new(connective, rows.len());
        let mut failures = Vec::new();
        for term in terms {
            if tally.is_settled() {
                break;
            }
            match self.add_term(term, &mut tally, rows, cx) {
                // A later term may still decide the rows for which this one fails.
                Err(error) if is_row_failure(&error) => failures.push((term, error)),
                other => other?,
            }
        }
        for (term, error) in failures {
            if tally.is_settled() {
                break;
            }
            if self.is_retrying {
                return Err(error);
            }
            self.is_retrying = true;
            let second_try = self.add_term(term, &mut tally, rows, cx);
            self.is_retrying = false;
            second_try?;
        }
        Ok(tally.passing)
    }

    fn add_term(
        &mut self,
        term: &Predicate,
        tally: &mut Tally,
        rows: &Rows,
        cx: &Context,
    ) -> Result<()> {
        let cx = &mut cx.sibling();
        let own = if term.computes() {
            self.test_among(term, rows, &tally.undecided(), cx)?
        } else {
            self.test(term, rows, cx)?
        };
        tally.add(&own);
        Ok(())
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
            BoundKind::UuidBytes(uuids) => uuid_bytes(&self.value(uuids, rows, cx)?, cx),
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
        let mut mosaic = Mosaic::new(dtype, rows.len());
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
        let mut mosaic = Mosaic::new(dtype, rows.len());
        let mut slots = Rows::from(0..rows.len());
        for choice in choices {
            if let BoundKind::Constant(constant) = choice.kind()
                && !constant.is_null()
            {
                let value = self.value(choice, &rows.slice(0..1), cx)?;
                mosaic.place(slots.selection().iter(), value, cx)?;
                break;
            }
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

/// The rows that pass the terms of a junction so far.
struct Tally {
    connective: Connective,
    passing: BooleanBuffer,
}

impl Tally {
    fn new(connective: Connective, len: usize) -> Self {
        let passing = match connective {
            Connective::And => BooleanBuffer::new_set(len),
            Connective::Or => BooleanBuffer::new_unset(len),
        };
        Self {
            connective,
            passing,
        }
    }

    /// The rows whose answer a further term can change.
    fn undecided(&self) -> BooleanBuffer {
        match self.connective {
            Connective::And => self.passing.clone(),
            Connective::Or => !&self.passing,
        }
    }

    /// Whether there are none of those.
    fn is_settled(&self) -> bool {
        match self.connective {
            Connective::And => self.passing.count_set_bits() == 0,
            Connective::Or => self.passing.count_set_bits() == self.passing.len(),
        }
    }

    fn add(&mut self, term: &BooleanBuffer) {
        self.passing = match self.connective {
            Connective::And => &self.passing & term,
            Connective::Or => &self.passing | term,
        };
    }
}
