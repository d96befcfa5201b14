//! From an expression to a predicate.
//!
//! A condition is true, false or null, and a predicate has only two answers. So every step here is told which truth is
//! `wanted`, and gives the rows where the condition has it. Rows where it is null are in neither answer.

use vortex_array::arrow::is_uuid;
use vortex_array::filter::Check;
use vortex_array::{Form, Kind};
use vortex_buffer::{Error, Result, ensure, error};

use super::allowance::BATCH_TERMS;
use super::binder::Binder;
use super::monotonic;
use super::operands::{Operand, Subject};
use super::values::Term;
use super::zones::{local_zone, read_in};
use crate::compare::{Comparison, Side};
use crate::functions::OnFailure;
use crate::like::{LikeOptions, ParsedLike};
use crate::literal::Literal;
use crate::operators::{Connective, Floats, Op};
use crate::place::excerpt;
use crate::time::Grain;
use crate::tree::{Expr, ExprKind, too_deep};
use crate::typed::{BoundExpr, BoundKind, Predicate};

impl Binder<'_> {
    /// The rows where `expr` is `wanted`.
    pub(super) fn condition(&mut self, expr: &Expr, wanted: bool) -> Result<Predicate> {
        self.visit(expr, |binder| binder.condition_by_kind(expr, wanted))
    }

    fn condition_by_kind(&mut self, expr: &Expr, wanted: bool) -> Result<Predicate> {
        match expr.kind() {
            ExprKind::TooDeep => Err(too_deep()),
            ExprKind::Not(inner) => self.condition(inner, !wanted),
            ExprKind::Floats(floats, inner) => {
                self.with_floats(*floats, |binder| binder.condition(inner, wanted))
            }
            ExprKind::Junction(connective, terms) => {
                self.junction(connective.for_truth(wanted), terms, |binder, term| {
                    binder.condition(term, wanted)
                })
            }
            ExprKind::IsNull(inner) => Ok(self.is_valid(inner)?.where_it_is(!wanted)),
            ExprKind::Compare(op, sides) => self.compare(*op, &sides[0], &sides[1], wanted),
            ExprKind::Distinct(sides) => Ok(self.is_distinct(sides)?.where_it_is(wanted)),
            ExprKind::Between(operands) => self.between(operands, wanted),
            ExprKind::In(subject, items) => self.is_in(subject, items, wanted),
            ExprKind::Like(sides, options) => self.like(sides, *options, wanted),
            _ => self.boolean(expr, wanted),
        }
    }

    /// [`Binder::condition`] for a condition that is bound more than once.
    pub(super) fn condition_again(&mut self, expr: &Expr, wanted: bool) -> Result<Predicate> {
        self.allowance.repeat(expr)?;
        self.allowance.spend_on_tests(1)?;
        self.condition(expr, wanted)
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

    /// Counts that a test binds `operand` more than once. Nesting multiplies that, unless it is plain.
    fn repeat_computed(&mut self, operand: &Expr) -> Result<()> {
        if operand.is_plain() || operand.is_condition() {
            return Ok(());
        }
        self.allowance.repeat(operand)
    }

    /// The rows where a value is `wanted`.
    fn boolean(&mut self, expr: &Expr, wanted: bool) -> Result<Predicate> {
        let subject = match self.operand(expr)? {
            Operand::Subject(subject) => subject,
            Operand::Literal(literal) => {
                return match *literal {
                    Literal::Null => Ok(Predicate::constant(false)),
                    Literal::Bool(value) => Ok(Predicate::constant(value == wanted)),
                    _ => Err(error!(Invalid, "{} is no condition", excerpt(literal))),
                };
            }
            Operand::Condition => unreachable!("conditions are bound by their kind"),
        };
        ensure!(
            matches!(subject.dtype().form(), Form::Bool | Form::Null),
            Invalid,
            "{} is {}, and no condition",
            subject.name(),
            subject.dtype()
        );
        match as_pattern(&subject) {
            Some((text, pattern)) => self.matching(text, &pattern, wanted),
            None => self.against_literals(subject, Op::Eq, vec![&true.into()], wanted),
        }
    }

    /// The rows where `expr` is not null.
    fn is_valid(&mut self, expr: &Expr) -> Result<Predicate> {
        Ok(match self.operand(expr)? {
            Operand::Subject(subject) => Predicate::test(subject.value, Check::Valid.into()),
            Operand::Literal(literal) => Predicate::constant(*literal != Literal::Null),
            Operand::Condition => {
                let is_true = self.condition(expr, true)?;
                let is_false = self.condition_again(expr, false)?;
                Predicate::any(vec![is_true, is_false])
            }
        })
    }

    /// The rows where the sides are not both null, and not equal.
    fn is_distinct(&mut self, [left, right]: &[Expr; 2]) -> Result<Predicate> {
        self.repeat_computed(left)?;
        self.repeat_computed(right)?;
        let either_is_valid = Predicate::any(vec![self.is_valid(left)?, self.is_valid(right)?]);
        let are_equal = self.compare(Op::Eq, left, right, true)?;
        Ok(Predicate::all(vec![
            either_is_valid,
            are_equal.complement(),
        ]))
    }

    fn between(&mut self, [subject, low, high]: &[Expr; 3], wanted: bool) -> Result<Predicate> {
        self.repeat_computed(subject)?;
        let ends = vec![
            self.compare(Op::GtEq, subject, low, wanted)?,
            self.compare(Op::LtEq, subject, high, wanted)?,
        ];
        Ok(Predicate::junction(Connective::And.for_truth(wanted), ends))
    }

    fn is_in(&mut self, subject: &Expr, items: &[Expr], wanted: bool) -> Result<Predicate> {
        if let Operand::Subject(subject) = self.operand(subject)?
            && !items.is_empty()
            && let Some(literals) = items.iter().map(Expr::as_literal).collect()
        {
            return self.against_literals(subject, Op::Eq, literals, wanted);
        }
        self.junction(Connective::Or.for_truth(wanted), items, |binder, item| {
            binder.allowance.repeat(subject)?;
            binder.compare(Op::Eq, subject, item, wanted)
        })
    }

    fn like(
        &mut self,
        [subject, pattern]: &[Expr; 2],
        options: LikeOptions,
        wanted: bool,
    ) -> Result<Predicate> {
        let text = self.value(subject)?;
        ensure!(
            matches!(text.dtype().form(), Form::Strings | Form::Null),
            Invalid,
            "LIKE needs text, not {}",
            text.dtype()
        );
        if let Operand::Literal(literal) = self.operand(pattern)? {
            match &*literal {
                Literal::Text(pattern) => {
                    return self.matching(&text, &options.parse(pattern), wanted);
                }
                Literal::Null => return Ok(Predicate::constant(false)),
                _ => {}
            }
        }
        Err(error!(
            Invalid,
            "the pattern of LIKE must be a string that is the same in all rows"
        ))
    }

    fn matching(
        &mut self,
        text: &BoundExpr,
        pattern: &ParsedLike,
        wanted: bool,
    ) -> Result<Predicate> {
        self.allowance.spend(pattern.matcher_bytes())?;
        let check = pattern.check(wanted)?;
        let mut tests = Vec::new();
        // The prefix adds nothing to the answer, but zones can be pruned by it. Computed text would be computed twice.
        if wanted
            && matches!(check, Check::Pattern(_))
            && text.as_field().is_some()
            && let Some(prefix) = pattern.prefix_check()
        {
            tests.push(Predicate::test(text.clone(), prefix.into()));
        }
        tests.push(Predicate::test(text.clone(), check.into()));
        Ok(Predicate::all(tests))
    }

    fn compare(&mut self, op: Op, left: &Expr, right: &Expr, wanted: bool) -> Result<Predicate> {
        match (self.operand(left)?, self.operand(right)?) {
            (Operand::Subject(subject), Operand::Literal(literal)) => {
                self.against_literals(subject, op, vec![&literal], wanted)
            }
            (Operand::Literal(literal), Operand::Subject(subject)) => {
                self.against_literals(subject, op.swapped(), vec![&literal], wanted)
            }
            (Operand::Literal(left), Operand::Literal(right)) => Ok(Predicate::constant(
                self.compare_literals(op, &left, &right)? == Some(wanted),
            )),
            (Operand::Subject(left), Operand::Subject(right)) => {
                self.compare_subjects(op, [left, right], wanted)
            }
            _ => self.compare_conditions(op, left, right, wanted),
        }
    }

    /// The answer, unless that is null.
    fn compare_literals(&self, op: Op, left: &Literal, right: &Literal) -> Result<Option<bool>> {
        if *left == Literal::Null || *right == Literal::Null {
            return Ok(None);
        }
        let Some(ordering) = left.order(right) else {
            let [left, right] = [left, right].map(excerpt);
            return Err(error!(Invalid, "{left} cannot be compared with {right}"));
        };
        if self.floats == Floats::Ieee && (left.is_nan() || right.is_nan()) {
            return Ok(Some(op == Op::NotEq));
        }
        Ok(Some(op.holds(ordering)))
    }

    /// Where it is `wanted` that `op` holds between the subject and any of `literals`.
    fn against_literals(
        &mut self,
        mut subject: Subject<'_>,
        op: Op,
        mut literals: Vec<&Literal>,
        wanted: bool,
    ) -> Result<Predicate> {
        let given = literals.len();
        literals.retain(|literal| **literal != Literal::Null);
        // With a null in the list, the answer is true or null, and never false.
        let is_never_wanted = !wanted && literals.len() < given;
        if literals.is_empty() || is_never_wanted || *subject.dtype().kind() == Kind::Null {
            return Ok(Predicate::constant(false));
        }
        if is_uuid(subject.dtype()) {
            let uuids = subject.uuid_literals(&literals)?;
            let dtype = subject.dtype().clone();
            subject.value = self.uuid_bytes(Term::Typed(subject.value), &dtype, subject.written)?;
            return self.against_literals(subject, op, uuids.iter().collect(), wanted);
        }
        let check = subject.check(op, &literals, self.floats, wanted)?;
        Ok(monotonic::test(subject.value, check, &mut self.allowance))
    }

    fn compare_subjects(
        &mut self,
        op: Op,
        mut subjects: [Subject<'_>; 2],
        wanted: bool,
    ) -> Result<Predicate> {
        let uuid = subjects
            .iter()
            .map(Subject::dtype)
            .find(|dtype| is_uuid(dtype));
        if let Some(uuid) = uuid.cloned() {
            for subject in &mut subjects {
                let term = Term::Typed(subject.value.clone());
                subject.value = self.uuid_bytes(term, &uuid, subject.written)?;
            }
        }
        let zone = subjects
            .iter()
            .find_map(|subject| local_zone(subject.dtype()));
        if let Some(zone) = zone.map(str::to_owned) {
            for subject in &mut subjects {
                self.read_in_zone(subject, &zone)?;
            }
        }
        let sides = subjects.each_ref().map(|subject| Side {
            dtype: subject.dtype(),
            grain: subject.grain,
        });
        match Comparison::new(op, sides, self.floats, wanted) {
            Some(comparison) => Ok(Predicate::compare(
                subjects.map(|subject| subject.value),
                comparison,
            )),
            None => Err(mismatch(&subjects)),
        }
    }

    /// Makes instants of dates, and of timestamps that have no zone.
    fn read_in_zone(&mut self, subject: &mut Subject<'_>, zone: &str) -> Result<()> {
        // A column may be standing for its casts, which are needed now.
        if subject.value.as_field().is_some() {
            subject.value = self.value(subject.written)?;
            subject.grain = Grain::Tick;
        }
        if let Some(zoned) = read_in(zone, subject.dtype()) {
            let local = Term::Typed(subject.value.clone());
            subject.value = self.cast(local, &zoned, OnFailure::Error, subject.written)?;
        }
        Ok(())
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
                        self.condition_again(left, left_truth)?,
                        self.condition_again(right, right_truth)?,
                    ]));
                }
            }
        }
        Ok(Predicate::any(pairs))
    }
}

fn mismatch([left, right]: &[Subject<'_>; 2]) -> Error {
    error!(
        Invalid,
        "{} ({}) cannot be compared with {} ({})",
        left.name(),
        left.dtype(),
        right.name(),
        right.dtype()
    )
}

/// A call such as `starts_with(text, 'ab')` as the text and a pattern, which prunes and runs on encoded strings.
fn as_pattern<'a>(subject: &'a Subject<'_>) -> Option<(&'a BoundExpr, ParsedLike)> {
    let (ExprKind::Call(_, arguments), BoundKind::Call(bound)) =
        (subject.written.kind(), subject.value.kind())
    else {
        return None;
    };
    let anchor = bound.call.anchor()?;
    match (&bound.inputs[..], arguments.get(1)?.as_literal()?) {
        ([text], Literal::Text(sought)) if text.dtype().is_utf8() => {
            Some((text, ParsedLike::having(sought, anchor)))
        }
        _ => None,
    }
}
