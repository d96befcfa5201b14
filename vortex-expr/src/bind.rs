//! From an expression to a predicate.
//!
//! A condition is true, false or null, and a predicate has only two answers. So every step here is told which truth is
//! `wanted`, and gives the rows where the condition has it. Rows where it is null are in neither answer.

use vortex_array::filter::Check;
use vortex_array::{DType, Form, Kind, Temporal, is_utc};
use vortex_buffer::{Result, ensure, error};

use crate::allowance::{Allowance, BATCH_TERMS, with_stack};
use crate::compare::{Comparison, Side};
use crate::like::Like;
use crate::literal::Literal;
use crate::names::{dtype_at, locate};
use crate::predicate::Predicate;
use crate::sets::BoundColumn;
use crate::time::Grain;
use crate::tokens::excerpt;
use crate::tree::{Connective, Expr, ExprKind, Floats, Op, too_deep};

impl Predicate {
    /// The rows of the struct type `row` for which `expr` is true. For a file, `row` is its
    /// [logical dtype](vortex_array::arrow::Shapes::logical_dtype).
    pub fn bind(expr: &Expr, row: &DType) -> Result<Self> {
        let mut binder = Binder {
            row,
            floats: Floats::default(),
            allowance: Allowance::new(expr),
        };
        binder.bind(expr, true)
    }
}

struct Binder<'a> {
    row: &'a DType,
    floats: Floats,
    allowance: Allowance,
}

enum Operand<'a> {
    Column(BoundColumn<'a>),
    Literal(&'a Literal),
    /// A condition that is used as a value.
    Condition,
}

impl<'a> Binder<'a> {
    /// The rows where `expr` is `wanted`.
    fn bind(&mut self, expr: &Expr, wanted: bool) -> Result<Predicate> {
        with_stack(|| match expr.kind() {
            ExprKind::TooDeep => Err(too_deep()),
            ExprKind::Literal(Literal::Null) => Ok(Predicate::constant(false)),
            ExprKind::Literal(Literal::Bool(value)) => Ok(Predicate::constant(*value == wanted)),
            ExprKind::Literal(_) => Err(error!(Invalid, "a literal is no condition")),
            ExprKind::Column { .. } => self.compare(Op::Eq, expr, &true.into(), wanted),
            ExprKind::Not(inner) => self.bind(inner, !wanted),
            ExprKind::Floats(floats, inner) => {
                let outer = std::mem::replace(&mut self.floats, *floats);
                let bound = self.bind(inner, wanted);
                self.floats = outer;
                bound
            }
            ExprKind::Junction(connective, terms) => {
                self.junction(connective.for_truth(wanted), terms, |binder, term| {
                    binder.bind(term, wanted)
                })
            }
            ExprKind::IsNull(inner) => Ok(self.is_valid(inner)?.where_it_is(!wanted)),
            ExprKind::Compare(op, sides) => self.compare(*op, &sides[0], &sides[1], wanted),
            ExprKind::Distinct(sides) => Ok(self.is_distinct(sides)?.where_it_is(wanted)),
            ExprKind::Between(operands) => self.between(operands, wanted),
            ExprKind::In(subject, items) => self.is_in(subject, items, wanted),
            ExprKind::Like(subject, like) => self.like(subject, like, wanted),
        })
    }

    /// [`Binder::bind`] for a condition that is bound more than once.
    fn bind_again(&mut self, expr: &Expr, wanted: bool) -> Result<Predicate> {
        self.allowance.repeat(expr)?;
        self.allowance.spend_on_tests(1)?;
        self.bind(expr, wanted)
    }

    /// Joins what `bind_term` makes of each of `terms`.
    fn junction(
        &mut self,
        connective: Connective,
        terms: &[Expr],
        bind_term: impl Fn(&mut Self, &Expr) -> Result<Predicate>,
    ) -> Result<Predicate> {
        let mut batches = Vec::new();
        for batch in terms.chunks(BATCH_TERMS) {
            let mut bound = Vec::with_capacity(batch.len());
            for term in batch {
                bound.push(bind_term(self, term)?);
            }
            let joined = Predicate::junction(connective, bound);
            let tests = joined.terms(connective).len();
            self.allowance.spend_on_tests(tests)?;
            batches.push(joined);
        }
        Ok(Predicate::junction(connective, batches))
    }

    fn operand<'e>(&self, expr: &'e Expr) -> Result<Operand<'e>>
    where
        'a: 'e,
    {
        match expr.kind() {
            ExprKind::Literal(literal) => Ok(Operand::Literal(literal)),
            ExprKind::Column { names, cast } => Ok(Operand::Column(self.column(names, *cast)?)),
            _ => Ok(Operand::Condition),
        }
    }

    fn column<'e>(&self, names: &'e [String], cast: Option<Grain>) -> Result<BoundColumn<'e>>
    where
        'a: 'e,
    {
        let path = locate(self.row, names)?;
        let dtype = dtype_at(self.row, &path)?;

        let can_be_cast = match dtype.temporal() {
            Some(Temporal::Date(_)) => true,
            // Engines disagree on whose midnight ends the day of a timestamp in another zone.
            Some(Temporal::Timestamp(_, zone)) => zone.is_none_or(is_utc),
            _ => *dtype.kind() == Kind::Null,
        };
        ensure!(
            cast.is_none() || can_be_cast,
            Invalid,
            "only dates, and timestamps in UTC or without a zone, can be cast; column {:?} is {dtype}",
            names.join(".")
        );
        Ok(BoundColumn {
            names,
            path,
            dtype,
            cast,
        })
    }

    /// The rows where `expr` is not null.
    fn is_valid(&mut self, expr: &Expr) -> Result<Predicate> {
        Ok(match self.operand(expr)? {
            Operand::Column(column) => Predicate::test(column.path, Check::Valid.into()),
            Operand::Literal(literal) => Predicate::constant(*literal != Literal::Null),
            Operand::Condition => {
                let is_true = self.bind(expr, true)?;
                let is_false = self.bind_again(expr, false)?;
                Predicate::any(vec![is_true, is_false])
            }
        })
    }

    /// The rows where the sides are not both null, and not equal.
    fn is_distinct(&mut self, [left, right]: &[Expr; 2]) -> Result<Predicate> {
        let either_is_valid = Predicate::any(vec![self.is_valid(left)?, self.is_valid(right)?]);
        let are_equal = self.compare(Op::Eq, left, right, true)?;
        Ok(Predicate::all(vec![
            either_is_valid,
            are_equal.complement(),
        ]))
    }

    fn between(&mut self, [subject, low, high]: &[Expr; 3], wanted: bool) -> Result<Predicate> {
        let ends = vec![
            self.compare(Op::GtEq, subject, low, wanted)?,
            self.compare(Op::LtEq, subject, high, wanted)?,
        ];
        Ok(Predicate::junction(Connective::And.for_truth(wanted), ends))
    }

    fn is_in(&mut self, subject: &Expr, items: &[Expr], wanted: bool) -> Result<Predicate> {
        if let Operand::Column(column) = self.operand(subject)?
            && !items.is_empty()
            && let Some(literals) = items.iter().map(Expr::as_literal).collect()
        {
            return self.against_literals(&column, Op::Eq, literals, wanted);
        }
        self.junction(Connective::Or.for_truth(wanted), items, |binder, item| {
            binder.allowance.repeat(subject)?;
            binder.compare(Op::Eq, subject, item, wanted)
        })
    }

    fn like(&mut self, subject: &Expr, like: &Like, wanted: bool) -> Result<Predicate> {
        let column = match self.operand(subject)? {
            Operand::Column(column) if column.dtype.form() == Form::Null => {
                return Ok(Predicate::constant(false));
            }
            Operand::Column(column)
                if column.dtype.form() == Form::Strings && column.cast.is_none() =>
            {
                column
            }
            _ => return Err(error!(Invalid, "LIKE needs a column of text")),
        };
        let pattern = like.parse();
        self.allowance.spend(pattern.matcher_bytes())?;
        let checks = pattern.checks(wanted)?.into_iter();
        let tests = checks.map(|check| Predicate::test(column.path.clone(), check.into()));
        Ok(Predicate::all(tests.collect()))
    }

    fn compare(&mut self, op: Op, left: &Expr, right: &Expr, wanted: bool) -> Result<Predicate> {
        match (self.operand(left)?, self.operand(right)?) {
            (Operand::Column(column), Operand::Literal(literal)) => {
                self.against_literals(&column, op, vec![literal], wanted)
            }
            (Operand::Literal(literal), Operand::Column(column)) => {
                self.against_literals(&column, op.swapped(), vec![literal], wanted)
            }
            (Operand::Literal(Literal::Null), _) | (_, Operand::Literal(Literal::Null)) => {
                Ok(Predicate::constant(false))
            }
            (Operand::Column(left), Operand::Column(right)) => {
                self.compare_columns(op, left, right, wanted)
            }
            (Operand::Literal(left), Operand::Literal(right))
                if !matches!(left, Literal::Bool(_)) =>
            {
                let Some(ordering) = left.order(right) else {
                    let [left, right] = [left, right].map(excerpt);
                    return Err(error!(Invalid, "{left} cannot be compared with {right}"));
                };
                Ok(Predicate::constant(op.holds(ordering) == wanted))
            }
            _ => self.compare_conditions(op, left, right, wanted),
        }
    }

    /// Where it is `wanted` that `op` holds between the column and any of `literals`.
    fn against_literals(
        &self,
        column: &BoundColumn<'_>,
        op: Op,
        mut literals: Vec<&Literal>,
        wanted: bool,
    ) -> Result<Predicate> {
        let given = literals.len();
        literals.retain(|literal| **literal != Literal::Null);
        // With a null in the list, the answer is true or null, and never false.
        let is_never_wanted = !wanted && literals.len() < given;
        if literals.is_empty() || is_never_wanted || *column.dtype.kind() == Kind::Null {
            return Ok(Predicate::constant(false));
        }
        let check = column.check(op, &literals, self.floats, wanted)?;
        Ok(Predicate::test(column.path.clone(), check.into()))
    }

    fn compare_columns(
        &self,
        op: Op,
        left: BoundColumn<'_>,
        right: BoundColumn<'_>,
        wanted: bool,
    ) -> Result<Predicate> {
        let sides = [&left, &right].map(|column| Side {
            dtype: column.dtype,
            grain: column.grain(),
        });
        match Comparison::new(op, sides, self.floats, wanted) {
            Some(comparison) => Ok(Predicate::compare([left.path, right.path], comparison)),
            None => Err(error!(
                Invalid,
                "{:?} ({}) cannot be compared with {:?} ({})",
                left.name(),
                left.dtype,
                right.name(),
                right.dtype
            )),
        }
    }

    /// Compares two truths, of which false is the lesser, by listing the pairs that give the wanted answer.
    fn compare_conditions(
        &mut self,
        op: Op,
        left: &Expr,
        right: &Expr,
        wanted: bool,
    ) -> Result<Predicate> {
        let mut pairs = Vec::new();
        for left_truth in [false, true] {
            for right_truth in [false, true] {
                if op.holds(left_truth.cmp(&right_truth)) == wanted {
                    pairs.push(Predicate::all(vec![
                        self.bind_again(left, left_truth)?,
                        self.bind_again(right, right_truth)?,
                    ]));
                }
            }
        }
        Ok(Predicate::any(pairs))
    }
}
