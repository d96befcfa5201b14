//! From an expression to a typed value. What reads no column is folded into a constant.

use vortex_array::{Context, DType, Kind, Scalar, Temporal};
use vortex_buffer::{Result, ensure, error};

use super::binder::{Binder, CallIdentity};
use super::zones::shifts_by_days;
use crate::functions::{self, Argument, Call, OnFailure};
use crate::literal::Literal;
use crate::names::{field_index, locate, suggestion};
use crate::place::excerpt;
use crate::tree::{Expr, ExprKind, too_deep};
use crate::typed::{BoundCall, BoundExpr, BoundKind, Branch};

/// Functions that evaluate only some of their arguments, and so are no entries in the table.
const LAZY_FUNCTIONS: [&str; 3] = ["coalesce", "if", "ifnull"];

/// A value that may still take its type from what it meets.
pub(super) enum Term {
    Literal(Literal),
    Typed(BoundExpr),
}

impl Term {
    fn argument(&self) -> Argument {
        match self {
            Self::Literal(literal) => Argument::Literal(literal.clone()),
            Self::Typed(typed) => match typed.kind() {
                BoundKind::Constant(value) => Argument::Constant(Scalar {
                    dtype: typed.dtype().clone(),
                    value: value.clone(),
                }),
                // Even a field that has no nulls of its own may lie in a struct that has.
                _ => Argument::Varying(typed.dtype().with_nullable(true)),
            },
        }
    }

    fn into_input(self) -> Option<BoundExpr> {
        match self {
            Self::Typed(typed) if !matches!(typed.kind(), BoundKind::Constant(_)) => Some(typed),
            _ => None,
        }
    }
}

fn common_type<'t>(terms: impl IntoIterator<Item = &'t Term>) -> Result<DType> {
    let arguments: Vec<_> = terms.into_iter().map(Term::argument).collect();
    functions::common_type(&arguments)
}

/// A literal that is cast to `INTERVAL`. It stays a literal, since no dtype has both months and days.
fn as_interval(term: &Term, to: &DType) -> Option<Literal> {
    let (Term::Literal(literal), Some(Temporal::Duration(_))) = (term, to.temporal()) else {
        return None;
    };
    match literal {
        Literal::Text(text) => Literal::parse_interval(text),
        Literal::Months(_) | Literal::Interval { .. } => Some(literal.clone()),
        _ => None,
    }
}

impl Binder<'_> {
    /// The value of `expr`, in the type that it has when it meets nothing.
    pub(super) fn value(&mut self, expr: &Expr) -> Result<BoundExpr> {
        self.visit(expr, |binder| match binder.term(expr)? {
            Term::Typed(typed) => Ok(typed),
            literal => {
                let dtype = common_type([&literal])?;
                binder.cast(literal, &dtype, OnFailure::Error, expr)
            }
        })
    }

    pub(super) fn term(&mut self, expr: &Expr) -> Result<Term> {
        self.visit(expr, |binder| binder.term_by_kind(expr))
    }

    fn terms(&mut self, exprs: &[Expr]) -> Result<Vec<Term>> {
        exprs.iter().map(|expr| self.term(expr)).collect()
    }

    fn term_by_kind(&mut self, expr: &Expr) -> Result<Term> {
        let typed = match expr.kind() {
            ExprKind::TooDeep => return Err(too_deep()),
            ExprKind::Literal(literal) => return Ok(Term::Literal(literal.clone())),
            ExprKind::Floats(floats, inner) => {
                return self.with_floats(*floats, |binder| binder.term(inner));
            }
            ExprKind::Column(names) => BoundExpr::field(self.row, locate(self.row, names)?)?,
            ExprKind::Call(name, arguments) => self.call(&name.to_lowercase(), arguments, expr)?,
            ExprKind::Cast(inner, to, on_failure) => {
                let inner = self.term(inner)?;
                if let Some(interval) = as_interval(&inner, to) {
                    return Ok(Term::Literal(interval));
                }
                self.cast(inner, to, *on_failure, expr)?
            }
            ExprKind::Field(whole, name) => {
                let whole = self.value(whole)?;
                self.member(whole, name)?
            }
            ExprKind::Case(parts) => self.case(parts)?,
            _ => {
                let is_true = self.condition(expr, true)?;
                let is_false = self.condition_again(expr, false)?;
                self.computed(BoundKind::Truth { is_true, is_false }, &DType::BOOL)?
            }
        };
        Ok(Term::Typed(typed))
    }

    /// A node, or its value if it reads no column. A constant that fails stays, since no row may ever need it.
    pub(super) fn computed(&mut self, kind: BoundKind, dtype: &DType) -> Result<BoundExpr> {
        self.allowance.spend_on_tests(1)?;
        let dtype = dtype.with_nullable(true);
        let node = BoundExpr::new(kind, dtype.clone());
        let reads_no_column = node.all_fields(&mut |_, _| false);
        if !reads_no_column {
            return Ok(node);
        }
        let cx = &mut Context::default();
        let no_column = &mut |_: &[usize]| Err(error!(Invalid, "an unlisted column"));
        let Ok(one_row) = node.evaluate(1, no_column, cx) else {
            return Ok(node);
        };
        let value = one_row.value(0, cx)?;
        self.allowance.spend_on_value(&value)?;
        Ok(BoundExpr::new(BoundKind::Constant(value), dtype))
    }

    fn call(&mut self, name: &str, arguments: &[Expr], written: &Expr) -> Result<BoundExpr> {
        match (name, arguments) {
            ("coalesce", [_, ..]) | ("ifnull", [_, _]) => return self.coalesce(arguments),
            ("if", [_, _, _]) => return self.case(arguments),
            _ => check_function(name, arguments.len())?,
        }
        let mut terms = self.terms(arguments)?;
        // `address['city']` is `address.city`.
        if let ("[]", [Term::Typed(whole), Term::Literal(Literal::Text(field))]) =
            (name, &terms[..])
            && whole.dtype().fields().is_some()
        {
            return self.member(whole.clone(), field);
        }
        let mut name = name;
        if let ("+" | "-", [Term::Typed(left), Term::Typed(right)]) = (name, &terms[..]) {
            if shifts_by_days(left.dtype(), right.dtype(), &arguments[1])? {
                name = if name == "+" { "+days" } else { "-days" };
            } else if name == "+" && shifts_by_days(right.dtype(), left.dtype(), &arguments[0])? {
                name = "+days";
                terms.reverse();
            }
        }
        self.bind_call(name, terms, written, |arguments| {
            functions::bind(name, arguments)
        })
    }

    pub(super) fn cast(
        &mut self,
        term: Term,
        to: &DType,
        on_failure: OnFailure,
        written: &Expr,
    ) -> Result<BoundExpr> {
        if let Term::Typed(typed) = &term
            && typed.dtype().kind() == to.kind()
        {
            return Ok(typed.clone());
        }
        let name = format!("{to:?} or {on_failure:?}");
        self.bind_call(&name, vec![term], written, |arguments| {
            functions::cast(&arguments[0], to, on_failure)
        })
    }

    /// The call that `bind` makes of `terms`, unless one of this `name` has been made of them before.
    fn bind_call(
        &mut self,
        name: &str,
        terms: Vec<Term>,
        written: &Expr,
        bind: impl FnOnce(&[Argument]) -> Result<Call>,
    ) -> Result<BoundExpr> {
        let arguments: Vec<_> = terms.iter().map(Term::argument).collect();
        let identity = CallIdentity {
            description: format!("{name}{arguments:?}"),
            inputs: terms.into_iter().filter_map(Term::into_input).collect(),
        };
        self.allowance.spend(identity.description.len())?;
        if let Some(known) = self.calls.get(&identity) {
            return Ok(known.clone());
        }
        let call = bind(&arguments)?;
        self.allowance.spend(call.held_bytes())?;
        let dtype = call.dtype().clone();
        let bound = BoundCall {
            call,
            inputs: identity.inputs.clone(),
            written: written.clone(),
        };
        let node = self.computed(BoundKind::Call(bound.into()), &dtype)?;
        self.calls.insert(identity, node.clone());
        Ok(node)
    }

    fn member(&mut self, whole: BoundExpr, name: &str) -> Result<BoundExpr> {
        let index = field_index(whole.dtype(), name)?;
        if let Some(path) = whole.as_field() {
            return BoundExpr::field(self.row, [path, &[index][..]].concat());
        }
        let dtype = whole.dtype().fields().unwrap_or_default()[index]
            .dtype
            .clone();
        self.computed(BoundKind::Member(whole, index), &dtype)
    }

    /// `parts` are conditions and their values in turn, and last the value where no condition holds.
    fn case(&mut self, parts: &[Expr]) -> Result<BoundExpr> {
        let (written, last) = parts.as_chunks();
        let mut conditions = Vec::with_capacity(written.len());
        let mut terms = Vec::with_capacity(written.len());
        for [condition, value] in written {
            conditions.push(self.condition(condition, true)?);
            terms.push(self.term(value)?);
        }
        self.allowance.spend_on_tests(written.len())?;
        let otherwise = self.term(&last[0])?;
        // The order matters to the type, and DuckDB starts with ELSE.
        let dtype = common_type([&otherwise].into_iter().chain(&terms))?;

        let mut branches = Vec::with_capacity(written.len());
        for ((condition, term), [_, value]) in conditions.into_iter().zip(terms).zip(written) {
            let value = self.cast(term, &dtype, OnFailure::Error, value)?;
            branches.push(Branch { condition, value });
        }
        let otherwise = self.cast(otherwise, &dtype, OnFailure::Error, &last[0])?;
        self.computed(BoundKind::Case(branches, otherwise), &dtype)
    }

    fn coalesce(&mut self, arguments: &[Expr]) -> Result<BoundExpr> {
        self.allowance.spend_on_tests(arguments.len())?;
        let terms = self.terms(arguments)?;
        let dtype = common_type(&terms)?;
        let mut choices = Vec::with_capacity(terms.len());
        for (term, written) in terms.into_iter().zip(arguments) {
            choices.push(self.cast(term, &dtype, OnFailure::Error, written)?);
        }
        self.computed(BoundKind::Coalesce(choices), &dtype)
    }

    /// UUIDs, or their text, as bytes that compare as they do.
    pub(super) fn uuid_bytes(
        &mut self,
        term: Term,
        uuid: &DType,
        written: &Expr,
    ) -> Result<BoundExpr> {
        let uuids = self.cast(term, uuid, OnFailure::Error, written)?;
        self.computed(BoundKind::UuidBytes(uuids), &DType::new(Kind::Binary, true))
    }
}

/// Refuses a name that is not in the table, and suggests another.
fn check_function(name: &str, arguments: usize) -> Result<()> {
    ensure!(
        !LAZY_FUNCTIONS.contains(&name),
        Invalid,
        "{name} cannot take {arguments} arguments"
    );
    if functions::names().any(|known| known == name) {
        return Ok(());
    }
    let words = functions::names().filter(|known| known.starts_with(char::is_alphabetic));
    let suggestion = suggestion(name, words.chain(LAZY_FUNCTIONS));
    Err(error!(
        Invalid,
        "there is no function {:?}{suggestion}",
        excerpt(name)
    ))
}
