//! From an expression to the predicate that says where it is true, or where it is false.

use std::ops::Range;

use arrow_buffer::i256;
use vortex_buffer::{Result, ensure, error};

use super::compare::Comparison;
use super::like::just;
use super::literal::nearest;
use super::names::locate;
use super::{Expr, FieldPath, Floats, Grain, Literal, Node, Op, Predicate, too_deep};
use crate::filter::{Check, IntervalSet};
use crate::{DType, Form, Kind, PType, Temporal};

/// A condition that is used as a value is bound several times over, and nesting multiplies that. What is bound again
/// may weigh this many times the whole filter, and a little more.
const MOST_GROWTH: usize = 32;
const FREE_WEIGHT: usize = 16 << 20;

struct Binder<'a> {
    row: &'a DType,
    floats: Floats,
    weight_left: usize,
}

enum Operand<'a> {
    Column(Column),
    Literal(&'a Literal),
    Condition,
}

struct Column {
    name: String,
    path: FieldPath,
    dtype: DType,
    grain: Grain,
}

impl Predicate {
    /// The rows of the struct type `row` for which `expr` is true.
    pub fn bind(expr: &Expr, row: &DType) -> Result<Self> {
        let weight_left = FREE_WEIGHT + MOST_GROWTH * weight(expr);
        Binder {
            row,
            floats: Floats::default(),
            weight_left,
        }
        .bind(expr, true)
    }
}

/// Roughly the bytes that `expr` takes when it is bound once.
fn weight(expr: &Expr) -> usize {
    64 + match &expr.node {
        Node::Column(names) => names.iter().map(String::len).sum(),
        Node::Literal(Literal::Moment(text)) => text.len(),
        Node::Literal(literal) => literal.bytes().map_or(0, <[u8]>::len),
        Node::Cast(inner, _) | Node::IsNull(inner) | Node::Not(inner) | Node::Floats(_, inner) => {
            weight(inner)
        }
        Node::Compare(_, sides) | Node::Distinct(sides) => sides.iter().map(weight).sum(),
        Node::In(subject, items) => weight(subject) + items.iter().map(weight).sum::<usize>(),
        Node::Like(subject, like) => weight(subject) + 4096 + 256 * like.pattern.len(),
        Node::Junction(_, terms) => terms.iter().map(weight).sum(),
        Node::TooDeep => 0,
    }
}

/// The values that compare with one of `equal` as `outcomes` allows. Only equality may have more than one.
fn set_of<K: Ord + Clone>(
    equal: Vec<Range<K>>,
    [less, same, greater]: [bool; 3],
) -> IntervalSet<K> {
    match &equal[..] {
        [only] if less != greater => IntervalSet::from_edges(
            less,
            [if same == less { &only.end } else { &only.start }.clone()],
        ),
        _ if same => IntervalSet::from_ranges(equal),
        _ => IntervalSet::from_ranges(equal).complement(),
    }
}

impl Binder<'_> {
    /// Counts one of several uses of `expr`.
    fn repeat(&mut self, expr: &Expr) -> Result<()> {
        self.weight_left = self.weight_left.saturating_sub(weight(expr));
        ensure!(
            self.weight_left > 0,
            Limit,
            "the filter is too complex: it uses conditions as values too often"
        );
        Ok(())
    }

    fn bind_again(&mut self, expr: &Expr, wanted: bool) -> Result<Predicate> {
        self.repeat(expr)?;
        self.bind(expr, wanted)
    }

    fn bind(&mut self, expr: &Expr, wanted: bool) -> Result<Predicate> {
        let holds = |predicate: Predicate| {
            if wanted {
                predicate
            } else {
                predicate.complement()
            }
        };
        Ok(match &expr.node {
            Node::TooDeep => return Err(too_deep()),
            Node::Literal(Literal::Null) => Predicate::constant(false),
            Node::Literal(Literal::Bool(value)) => Predicate::constant(*value == wanted),
            Node::Literal(_) => return Err(error!(Invalid, "a literal is no condition")),
            Node::Column(_) | Node::Cast(..) => self.compare(Op::Eq, expr, &true.into(), wanted)?,
            Node::Not(inner) => self.bind(inner, !wanted)?,
            Node::Floats(floats, inner) => {
                let outer = std::mem::replace(&mut self.floats, *floats);
                let bound = self.bind(inner, wanted);
                self.floats = outer;
                bound?
            }
            Node::Junction(is_and, terms) => {
                let terms = terms
                    .iter()
                    .map(|term| self.bind(term, wanted))
                    .collect::<Result<_>>()?;
                Predicate::junction(*is_and == wanted, terms)
            }
            Node::IsNull(inner) => holds(self.is_valid(inner)?.complement()),
            Node::Compare(op, sides) => self.compare(*op, &sides[0], &sides[1], wanted)?,
            Node::Distinct(sides) => {
                let either = Predicate::junction(
                    false,
                    vec![self.is_valid(&sides[0])?, self.is_valid(&sides[1])?],
                );
                holds(Predicate::all(vec![
                    either,
                    self.compare(Op::Eq, &sides[0], &sides[1], true)?
                        .complement(),
                ]))
            }
            Node::In(subject, items) => {
                let literal = |item: &'_ Expr| matches!(item.node, Node::Literal(_));
                match self.operand(subject)? {
                    Operand::Column(column) if !items.is_empty() && items.iter().all(literal) => {
                        let literals = items.iter().filter_map(|it| {
                            if let Node::Literal(it) = &it.node {
                                Some(it)
                            } else {
                                None
                            }
                        });
                        self.against(
                            &column,
                            Op::Eq.outcomes(),
                            &literals.collect::<Vec<_>>(),
                            wanted,
                        )?
                    }
                    _ => {
                        let terms = items.iter().map(|item| {
                            self.repeat(subject)?;
                            self.compare(Op::Eq, subject, item, wanted)
                        });
                        Predicate::junction(!wanted, terms.collect::<Result<_>>()?)
                    }
                }
            }
            Node::Like(subject, like) => match self.operand(subject)? {
                Operand::Column(column) if column.dtype.form() == Form::Strings => {
                    let checks = like.checks(wanted)?.into_iter();
                    Predicate::all(
                        checks
                            .map(|check| Predicate::test(column.path.clone(), check.into()))
                            .collect(),
                    )
                }
                Operand::Column(column) if column.dtype.form() == Form::Null => {
                    Predicate::constant(false)
                }
                _ => return Err(error!(Invalid, "LIKE needs a column of text")),
            },
        })
    }

    fn operand<'e>(&self, expr: &'e Expr) -> Result<Operand<'e>> {
        Ok(match &expr.node {
            Node::Literal(literal) => Operand::Literal(literal),
            Node::Column(names) => {
                let (path, dtype) = locate(self.row, names)?;
                Operand::Column(Column {
                    name: names.join("."),
                    path,
                    dtype,
                    grain: Grain::Tick,
                })
            }
            Node::Cast(inner, grain) => match self.operand(inner)? {
                Operand::Column(column)
                    if matches!(
                        column.dtype.temporal(),
                        Some(
                            Temporal::Date(_)
                                | Temporal::Timestamp(_, None | Some("UTC" | "+00:00"))
                        )
                    ) =>
                {
                    Operand::Column(Column {
                        grain: if *grain == Grain::Day {
                            *grain
                        } else {
                            column.grain
                        },
                        ..column
                    })
                }
                _ => {
                    return Err(error!(
                        Invalid,
                        "only dates, and timestamps in UTC or without a zone, can be cast"
                    ));
                }
            },
            _ => Operand::Condition,
        })
    }

    fn is_valid(&mut self, expr: &Expr) -> Result<Predicate> {
        Ok(match self.operand(expr)? {
            Operand::Column(column) => Predicate::test(column.path, Check::Valid.into()),
            Operand::Literal(literal) => Predicate::constant(*literal != Literal::Null),
            Operand::Condition => Predicate::junction(
                false,
                vec![self.bind(expr, true)?, self.bind_again(expr, false)?],
            ),
        })
    }

    fn compare(&mut self, op: Op, left: &Expr, right: &Expr, wanted: bool) -> Result<Predicate> {
        let [less, same, greater] = op.outcomes();
        match (self.operand(left)?, self.operand(right)?) {
            (Operand::Column(column), Operand::Literal(it)) => {
                self.against(&column, [less, same, greater], &[it], wanted)
            }
            (Operand::Literal(it), Operand::Column(column)) => {
                self.against(&column, [greater, same, less], &[it], wanted)
            }
            (Operand::Literal(Literal::Null), _) | (_, Operand::Literal(Literal::Null)) => {
                Ok(Predicate::constant(false))
            }
            (Operand::Column(left), Operand::Column(right))
                if (left.grain, right.grain) == (Grain::Tick, Grain::Tick) =>
            {
                let comparison =
                    Comparison::new(&left.dtype, &right.dtype, op, self.floats, wanted)
                        .ok_or_else(|| {
                            error!(
                                Invalid,
                                "{:?} ({}) cannot be compared with {:?} ({})",
                                left.name,
                                left.dtype,
                                right.name,
                                right.dtype
                            )
                        })?;
                Ok(Predicate::compare([left.path, right.path], comparison))
            }
            (Operand::Literal(left), Operand::Literal(right))
                if !matches!(left, Literal::Bool(_)) =>
            {
                let order = left
                    .order(right)
                    .ok_or_else(|| error!(Invalid, "{left} cannot be compared with {right}"))?;
                Ok(Predicate::constant(
                    op.outcomes()[(order as i8 + 1) as usize] == wanted,
                ))
            }
            _ => {
                let cases = [
                    (false, true, less),
                    (false, false, same),
                    (true, true, same),
                    (true, false, greater),
                ];
                let cases = cases.into_iter().filter(|case| case.2 == wanted);
                let cases = cases.map(|(a, b, _)| {
                    Ok(Predicate::all(vec![
                        self.bind_again(left, a)?,
                        self.bind_again(right, b)?,
                    ]))
                });
                Ok(Predicate::junction(false, cases.collect::<Result<_>>()?))
            }
        }
    }

    /// Where it is `wanted` that the column compares with one of `literals` as `outcomes` allows.
    fn against(
        &self,
        column: &Column,
        outcomes: [bool; 3],
        literals: &[&Literal],
        wanted: bool,
    ) -> Result<Predicate> {
        let Column { name, dtype, .. } = column;
        let values: Vec<_> = literals
            .iter()
            .copied()
            .filter(|literal| **literal != Literal::Null)
            .collect();
        if values.is_empty()
            || (!wanted && values.len() < literals.len())
            || *dtype.kind() == Kind::Null
        {
            return Ok(Predicate::constant(false));
        }
        let unfit = |literal: &Literal| {
            let literal: String = literal.to_string().chars().take(100).collect();
            error!(
                Invalid,
                "column {name:?} is {dtype}, and cannot be compared with {literal}"
            )
        };
        let check = if dtype.form() == Form::Strings {
            let equal = values
                .iter()
                .map(|it| it.bytes().map(just).ok_or_else(|| unfit(it)))
                .collect::<Result<_>>()?;
            let set = set_of(equal, outcomes);
            Check::Bytes(if wanted { set } else { set.complement() })
        } else {
            let equal = values
                .iter()
                .map(|it| it.keys(dtype, column.grain).ok_or_else(|| unfit(it)));
            let equal = equal.collect::<Result<_>>()?;
            let set = match dtype
                .ptype()
                .filter(|ptype| ptype.is_float() && self.floats != Floats::Total)
            {
                Some(ptype) => self.with_nans(equal, outcomes, ptype),
                None => set_of(equal, outcomes),
            };
            Check::Numbers(if wanted { set } else { set.complement() })
        };
        Ok(Predicate::test(column.path.clone(), check.into()))
    }

    /// [`set_of`] for floats whose NaNs, of either sign, all behave alike.
    fn with_nans(
        &self,
        mut equal: Vec<Range<i256>>,
        outcomes: [bool; 3],
        ptype: PType,
    ) -> IntervalSet<i256> {
        let [less, same, greater] = outcomes;
        let line = nearest(f64::NEG_INFINITY, ptype).1..nearest(f64::INFINITY, ptype).1 + i256::ONE;
        let is_nan = |keys: &Range<i256>| !keys.is_empty() && !line.contains(&keys.start);
        let against_nan = equal.iter().any(is_nan);
        equal
            .iter_mut()
            .filter(|keys| is_nan(keys))
            .for_each(|keys| *keys = line.end..line.end);
        let (numbers, nans_pass) = match self.floats {
            Floats::Ieee if against_nan && less != greater => (IntervalSet::uniform(false), false),
            Floats::Ieee => (set_of(equal, outcomes), less && greater),
            _ => (
                set_of(equal, outcomes),
                if against_nan { same } else { greater },
            ),
        };
        let line = IntervalSet::from_ranges(vec![line]);
        if nans_pass {
            numbers.union(line.complement())
        } else {
            numbers.intersection(&line)
        }
    }
}

impl std::fmt::Display for Literal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Null => f.write_str("NULL"),
            Self::Bool(value) => write!(f, "{value}"),
            Self::Number(digits, 0) => write!(f, "{digits}"),
            Self::Number(..) | Self::Float(_) => {
                write!(f, "{}", self.to_float(PType::F64).unwrap_or_default())
            }
            Self::Text(text) => write!(f, "{text:?}"),
            Self::Bytes(bytes) => write!(f, "{bytes:?}"),
            Self::Moment(text) => write!(f, "the date or time {text}"),
            Self::Nanoseconds(_) => f.write_str("a date or time"),
        }
    }
}
