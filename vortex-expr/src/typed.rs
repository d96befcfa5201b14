//! The typed tree that binding gives. Its values and its predicates hold each other: a `CASE` has conditions, and a
//! condition tests values.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use itertools::Itertools;
use vortex_array::filter::ValuePredicate;
use vortex_array::{DType, Value};
use vortex_buffer::Result;

use crate::compare::Comparison;
use crate::functions::Call;
use crate::names::{FieldPath, dtype_at};
use crate::operators::Connective;
use crate::tree::Expr;

/// An expression that gives a value for each row of one type. Cloning is cheap.
///
/// Two are equal if they are the same field, or clones of one computation.
///
/// ```
/// use vortex_array::{Array, Context, DType, Field, Value};
/// use vortex_expr::{BoundExpr, Expr};
///
/// let delays = Array::from_values(vec![5i32, 90]);
/// let row = DType::structure([Field::new("delay", delays.dtype().clone())], false);
/// let hours = BoundExpr::bind(&Expr::parse("delay / 60")?, &row)?;
///
/// let cx = &mut Context::default();
/// assert_eq!(hours.evaluate(2, &mut |_| Ok(delays.clone()), cx)?.value(1, cx)?, Value::F64(1.5));
/// # Ok::<(), vortex_array::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct BoundExpr(Arc<BoundNode>);

#[derive(Debug)]
struct BoundNode {
    kind: BoundKind,
    dtype: DType,
}

#[derive(Debug)]
pub(crate) enum BoundKind {
    /// A column, or a field within one, which is read on its own.
    Field(FieldPath),
    Constant(Value),
    Call(Box<BoundCall>),
    /// The field at this position of a computed struct.
    Member(BoundExpr, usize),
    /// UUIDs as strings of bytes, which sort as their text does.
    UuidBytes(BoundExpr),
    /// The value of the first branch whose condition holds, or else the last value.
    Case(Vec<Branch>, BoundExpr),
    /// The first that is not null.
    Coalesce(Vec<BoundExpr>),
    /// A condition as a value. It is null in the rows that pass neither.
    Truth {
        is_true: Predicate,
        is_false: Predicate,
    },
}

#[derive(Debug)]
pub(crate) struct BoundCall {
    pub call: Call,
    /// The arguments that are not constant.
    pub inputs: Vec<BoundExpr>,
    /// What its errors name.
    pub written: Expr,
}

#[derive(Debug)]
pub(crate) struct Branch {
    pub condition: Predicate,
    pub value: BoundExpr,
}

/// Says of each row whether it passes. There is no third answer. Cloning is cheap.
///
/// ```
/// use vortex_array::{Array, Context, DType, Field, Value};
/// use vortex_expr::{Bounds, Expr, Predicate, Verdict};
///
/// let delays = Array::from_values(vec![5i32, 90, 61]);
/// let row = DType::structure([Field::new("delay", delays.dtype().clone())], false);
/// let late = Predicate::bind(&Expr::parse("delay > 60")?, &row)?;
///
/// let passing = late.evaluate(3, &mut |_| Ok(delays.clone()), &mut Context::default())?;
/// assert_eq!(Vec::from_iter(&passing), [false, true, true]);
///
/// let punctual = Bounds { rows: 100, max: Some(Value::Int(15)), ..Bounds::default() };
/// assert_eq!(late.verdict(&mut |_| punctual.clone()), Verdict::NoRows);
/// # Ok::<(), vortex_array::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Predicate {
    kind: PredicateKind,
    computes: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum PredicateKind {
    Values(BoundExpr, ValuePredicate),
    Compare(Arc<ComparedSides>),
    Not(Arc<Predicate>),
    /// Without terms it is a constant: true for AND, and false for OR.
    Junction(Connective, Arc<[Predicate]>),
}

#[derive(Debug)]
pub(crate) struct ComparedSides {
    pub sides: [BoundExpr; 2],
    pub comparison: Comparison,
}

/// Is asked about a field, with its path and its type.
pub(crate) type FieldQuestion<'a, 'q> = &'q mut dyn FnMut(&'a FieldPath, &'a DType) -> bool;

impl BoundExpr {
    pub(crate) fn new(kind: BoundKind, dtype: DType) -> Self {
        Self(Arc::new(BoundNode { kind, dtype }))
    }

    /// The field at `path` of the struct type `row`.
    pub fn field(row: &DType, path: FieldPath) -> Result<Self> {
        let dtype = dtype_at(row, &path)?.clone();
        Ok(Self::new(BoundKind::Field(path), dtype))
    }

    pub(crate) fn kind(&self) -> &BoundKind {
        &self.0.kind
    }

    /// The [logical](vortex_array::arrow::Shapes::logical_dtype) type of its values.
    pub fn dtype(&self) -> &DType {
        &self.0.dtype
    }

    /// Its path, if it is just a column or a field within one.
    pub fn as_field(&self) -> Option<&FieldPath> {
        match self.kind() {
            BoundKind::Field(path) => Some(path),
            _ => None,
        }
    }

    /// The fields that it reads, each once.
    pub fn columns(&self) -> Vec<FieldPath> {
        distinct_fields(|question| self.all_fields(question))
    }

    /// Whether the answer is yes for every field that it reads. It stops at the first no.
    pub(crate) fn all_fields<'a>(&'a self, question: FieldQuestion<'a, '_>) -> bool {
        match self.kind() {
            BoundKind::Field(path) => question(path, self.dtype()),
            BoundKind::Constant(_) => true,
            BoundKind::Call(call) => call.inputs.iter().all(|input| input.all_fields(question)),
            BoundKind::Member(inner, _) | BoundKind::UuidBytes(inner) => inner.all_fields(question),
            BoundKind::Case(branches, otherwise) => {
                let mut of_branch = |branch: &'a Branch| {
                    branch.condition.all_fields(question) && branch.value.all_fields(question)
                };
                branches.iter().all(&mut of_branch) && otherwise.all_fields(question)
            }
            BoundKind::Coalesce(choices) => {
                choices.iter().all(|choice| choice.all_fields(question))
            }
            BoundKind::Truth { is_true, is_false } => {
                is_true.all_fields(question) && is_false.all_fields(question)
            }
        }
    }
}

impl PartialEq for BoundExpr {
    fn eq(&self, other: &Self) -> bool {
        match (self.as_field(), other.as_field()) {
            (Some(ours), Some(theirs)) => ours == theirs,
            _ => Arc::ptr_eq(&self.0, &other.0),
        }
    }
}

impl Eq for BoundExpr {}

impl Hash for BoundExpr {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self.as_field() {
            Some(path) => path.hash(state),
            None => Arc::as_ptr(&self.0).hash(state),
        }
    }
}

impl Predicate {
    pub(crate) fn new(kind: PredicateKind) -> Self {
        let is_computed = |value: &BoundExpr| value.as_field().is_none();
        let computes = match &kind {
            PredicateKind::Values(subject, _) => is_computed(subject),
            PredicateKind::Compare(compared) => compared.sides.iter().any(is_computed),
            PredicateKind::Not(inner) => inner.computes,
            PredicateKind::Junction(_, terms) => terms.iter().any(Self::computes),
        };
        Self { kind, computes }
    }

    pub(crate) fn kind(&self) -> &PredicateKind {
        &self.kind
    }

    /// Whether it tests any value that is not stored. Only then can it fail for a row.
    pub fn computes(&self) -> bool {
        self.computes
    }

    /// The fields that it reads, each once.
    pub fn columns(&self) -> Vec<FieldPath> {
        distinct_fields(|question| self.all_fields(question))
    }

    /// See [`BoundExpr::all_fields`].
    pub(crate) fn all_fields<'a>(&'a self, question: FieldQuestion<'a, '_>) -> bool {
        match self.kind() {
            PredicateKind::Values(subject, _) => subject.all_fields(question),
            PredicateKind::Compare(compared) => {
                compared.sides.iter().all(|side| side.all_fields(question))
            }
            PredicateKind::Not(inner) => inner.all_fields(question),
            PredicateKind::Junction(_, terms) => terms.iter().all(|term| term.all_fields(question)),
        }
    }
}

fn distinct_fields<'a>(all_fields: impl FnOnce(FieldQuestion<'a, '_>) -> bool) -> Vec<FieldPath> {
    let mut paths = Vec::new();
    all_fields(&mut |path, _| {
        paths.push(path);
        true
    });
    paths.into_iter().unique().cloned().collect()
}
