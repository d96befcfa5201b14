//! The size of a statement's syntax tree, with each view and `WITH` query written out where it is used.

use std::collections::{HashMap, HashSet, VecDeque};
use std::ops::ControlFlow::{self, Break, Continue};

use anyhow::{Result, bail};
use datafusion::sql::parser::{CopyToSource, Statement};
use datafusion::sql::sqlparser::ast::{
    self, BinaryOperator, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, Query,
    Select, SetExpr, TableAlias, TableFactor, Visit, Visitor,
};

use super::columns::ColumnSizes;
use super::names::{last_name, normalized};
use super::tokens::MAX_BRACKET_DEPTH;

/// A chain such as `a + b + c` takes time quadratic in its length.
const MAX_EXPRESSION_DEPTH: usize = 1000;
/// So does a chain of ANDs or of ORs, but it starts from less.
const MAX_CHAIN_TERMS: usize = 10_000;
/// Lets a statement have about four of the deepest expressions.
const MAX_WEIGHT: usize = 4_000_000;
/// Subqueries within expressions. Each level doubles the time.
const MAX_SUBQUERY_DEPTH: usize = 12;
/// By writing out the computed columns that an expression names.
const MAX_ADDED_PARTS: usize = 100_000;
const MAX_SELECTS: usize = 1000;
const MAX_JOINED_TABLES: usize = 128;
/// `CUBE` makes a grouping of each subset, and DataFusion takes up to 4,096 groupings.
const MAX_CUBE_COLUMNS: usize = 12;

/// It breaks with the message for the limit that was passed.
type Verdict = ControlFlow<String>;

pub fn check(statements: &VecDeque<Statement>) -> Result<()> {
    let mut meter = Meter::default();
    for statement in statements {
        meter.total = Size::default();
        if let Break(message) = meter.visit_statement(statement) {
            bail!(message);
        }
    }
    Ok(())
}

fn at_most(found: usize, limit: usize, what: &str) -> Verdict {
    if found > limit {
        return Break(format!(
            "the query has more than the limit of {limit} {what}"
        ));
    }
    Continue(())
}

#[derive(Clone, Copy, Default)]
struct Size {
    selects: usize,
    /// The sum of the depths of all parts of expressions. Planning goes over a part again for each one around it.
    weight: usize,
}

/// An expression whose parts are being visited.
#[derive(Clone, Default)]
struct Enclosing {
    depth: usize,
    subquery_depth: usize,
    /// How many times DataFusion has it, or goes over it.
    copies: usize,
    /// Its operator if that is AND or OR, and the number of terms in the chain down to it.
    chain: Option<(BinaryOperator, usize)>,
}

/// A query or a `SELECT` whose parts are being visited.
#[derive(Default)]
struct Scope {
    /// The statement's total when it began.
    start: Size,
    /// The tables that it joins.
    tables: usize,
    /// The computed columns that its parts have given so far.
    columns: ColumnSizes,
}

/// What makes a query a view or a `WITH` query.
struct Definition {
    name: String,
    alias: Option<TableAlias>,
}

/// A view or a `WITH` query that has been measured.
#[derive(Clone, Default)]
struct NamedQuery {
    size: Size,
    columns: ColumnSizes,
}

/// Nodes are known by their addresses, since the visitor does not tell which part of its parent a node is.
#[derive(Default)]
struct Meter {
    total: Size,
    expressions: Vec<Enclosing>,
    scopes: Vec<Scope>,
    /// The expressions that count twice within their parents.
    doubled: HashSet<*const Expr>,
    definitions: HashMap<*const Query, Definition>,
    /// Of two with one name, the larger counts.
    named: HashMap<String, NamedQuery>,
}

impl Meter {
    fn visit_statement(&mut self, statement: &Statement) -> Verdict {
        match statement {
            Statement::Statement(statement) => statement.visit(self),
            Statement::Explain(explain) => self.visit_statement(&explain.statement),
            Statement::CopyTo(copy) => match &copy.source {
                CopyToSource::Query(query) => query.visit(self),
                CopyToSource::Relation(name) => name.visit(self),
            },
            Statement::CreateExternalTable(table) => {
                table.columns.visit(self)?;
                table.order_exprs.visit(self)
            }
            Statement::Reset(_) => Continue(()),
        }
    }

    fn open_scope(&mut self) {
        self.scopes.push(Scope {
            start: self.total,
            ..Scope::default()
        });
    }

    /// Makes columns known to the query or `SELECT` that is being visited.
    fn offer_columns(&mut self, columns: &ColumnSizes) {
        if let Some(scope) = self.scopes.last_mut() {
            scope.columns.merge(columns);
        }
    }

    fn add(&mut self, size: Size) -> Verdict {
        self.total.selects += size.selects;
        self.total.weight += size.weight;
        at_most(
            self.total.selects,
            MAX_SELECTS,
            "SELECTs, counting a view or WITH query at each use",
        )?;
        at_most(
            self.total.weight,
            MAX_WEIGHT,
            "parts of expressions, counting each once for every level of its depth",
        )
    }

    fn enter(&mut self, expr: &Expr) -> Enclosing {
        let parent = self.expressions.last().cloned().unwrap_or_default();
        let mut own = Enclosing {
            depth: parent.depth + 1,
            subquery_depth: parent.subquery_depth,
            copies: parent.copies.max(1),
            chain: None,
        };
        if self.doubled.remove(&std::ptr::from_ref(expr)) {
            own.copies *= 2;
        }
        match expr {
            Expr::BinaryOp {
                op: op @ (BinaryOperator::And | BinaryOperator::Or),
                ..
            } => match parent.chain {
                Some((parent_op, terms)) if parent_op == *op => {
                    own.depth = parent.depth;
                    own.chain = Some((parent_op, terms + 1));
                }
                _ => own.chain = Some((op.clone(), 2)),
            },
            Expr::Subquery(_) | Expr::InSubquery { .. } | Expr::Exists { .. } => {
                own.subquery_depth += 1
            }
            // To learn whether the result can be null, DataFusion goes over each condition again.
            Expr::Case {
                operand: None,
                conditions,
                ..
            } => {
                self.doubled
                    .extend(conditions.iter().map(|branch| &raw const branch.condition));
            }
            // It becomes two comparisons.
            Expr::Between { expr: subject, .. } => {
                self.doubled.insert(&raw const **subject);
            }
            _ => {}
        }
        own
    }

    fn visit_call(&mut self, call: &Function) -> Verdict {
        let arguments = plain_arguments(call);
        match (last_name(&call.name).as_str(), arguments.as_slice()) {
            // They become `CASE WHEN a IS NOT NULL THEN a ELSE b END`.
            ("coalesce" | "nvl" | "ifnull", [tested @ .., _]) => {
                self.doubled
                    .extend(tested.iter().map(|&argument| std::ptr::from_ref(argument)));
                Continue(())
            }
            ("arrow_cast" | "arrow_try_cast", [_, Expr::Value(data_type)]) => at_most(
                parenthesis_depth(&data_type.to_string()),
                MAX_BRACKET_DEPTH,
                "levels in a type",
            ),
            _ => Continue(()),
        }
    }
}

impl Visitor for Meter {
    type Break = String;

    fn pre_visit_statement(&mut self, statement: &ast::Statement) -> Verdict {
        if let ast::Statement::CreateView(view) = statement {
            let definition = Definition {
                name: last_name(&view.name),
                alias: None,
            };
            self.definitions.insert(&raw const *view.query, definition);
        }
        Continue(())
    }

    fn pre_visit_query(&mut self, query: &Query) -> Verdict {
        if let Some(with) = &query.with {
            for named in &with.cte_tables {
                let definition = Definition {
                    name: normalized(&named.alias.name),
                    alias: Some(named.alias.clone()),
                };
                self.definitions.insert(&raw const *named.query, definition);
            }
        }
        self.open_scope();
        self.add(Size {
            selects: count_branches(&query.body),
            weight: 0,
        })
    }

    fn post_visit_query(&mut self, query: &Query) -> Verdict {
        let mut scope = self.scopes.pop().unwrap_or_default();
        let Some(definition) = self.definitions.remove(&std::ptr::from_ref(query)) else {
            self.offer_columns(&scope.columns);
            return Continue(());
        };
        if let Some(alias) = &definition.alias {
            scope.columns.rename(alias);
        }
        // It counts where it is used, and not here.
        let named = self.named.entry(definition.name).or_default();
        named.size.selects = named
            .size
            .selects
            .max(self.total.selects - scope.start.selects);
        named.size.weight = named
            .size
            .weight
            .max(self.total.weight - scope.start.weight);
        named.columns.merge(&scope.columns);
        self.total = scope.start;
        Continue(())
    }

    fn pre_visit_select(&mut self, _: &Select) -> Verdict {
        self.open_scope();
        Continue(())
    }

    fn post_visit_select(&mut self, select: &Select) -> Verdict {
        let mut scope = self.scopes.pop().unwrap_or_default();
        let added = scope.columns.pass_through(select);
        self.offer_columns(&scope.columns);
        at_most(
            added,
            MAX_ADDED_PARTS,
            "parts that an expression gains when its columns are written out",
        )
    }

    fn pre_visit_table_factor(&mut self, table: &TableFactor) -> Verdict {
        if let Some(scope) = self.scopes.last_mut() {
            scope.tables += 1;
            at_most(scope.tables, MAX_JOINED_TABLES, "tables in one FROM")?;
        }
        if let TableFactor::Table { name, .. } = table
            && let Some(named) = self.named.get(&last_name(name)).cloned()
        {
            self.offer_columns(&named.columns);
            return self.add(named.size);
        }
        Continue(())
    }

    fn post_visit_table_factor(&mut self, table: &TableFactor) -> Verdict {
        if let TableFactor::Table {
            alias: Some(alias), ..
        }
        | TableFactor::Derived {
            alias: Some(alias), ..
        } = table
            && let Some(scope) = self.scopes.last_mut()
        {
            scope.columns.rename(alias);
        }
        Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> Verdict {
        let own = self.enter(expr);
        at_most(own.depth, MAX_EXPRESSION_DEPTH, "levels in an expression")?;
        at_most(
            own.subquery_depth,
            MAX_SUBQUERY_DEPTH,
            "levels of subqueries in expressions",
        )?;
        if let Some((_, terms)) = own.chain {
            at_most(terms, MAX_CHAIN_TERMS, "terms in a chain of ANDs or ORs")?;
        }
        self.add(Size {
            selects: 0,
            weight: own.depth * own.copies,
        })?;
        self.expressions.push(own);
        match expr {
            Expr::Function(call) => self.visit_call(call),
            Expr::Cube(columns) => at_most(columns.len(), MAX_CUBE_COLUMNS, "columns in a CUBE"),
            _ => Continue(()),
        }
    }

    fn post_visit_expr(&mut self, _: &Expr) -> Verdict {
        self.expressions.pop();
        Continue(())
    }
}

/// The operands of a query's `UNION`s and the like. Those in parentheses are queries of their own.
fn count_branches(body: &SetExpr) -> usize {
    let mut pending = vec![body];
    let mut branches = 0;
    while let Some(body) = pending.pop() {
        match body {
            SetExpr::SetOperation { left, right, .. } => pending.extend([&**left, &**right]),
            SetExpr::Query(_) => {}
            _ => branches += 1,
        }
    }
    branches
}

fn plain_arguments(call: &Function) -> Vec<&Expr> {
    let mut arguments = Vec::new();
    if let FunctionArguments::List(list) = &call.args {
        for argument in &list.args {
            if let FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) = argument {
                arguments.push(expr);
            }
        }
    }
    arguments
}

fn parenthesis_depth(text: &str) -> usize {
    let mut depth = 0usize;
    let mut deepest = 0;
    for letter in text.chars() {
        match letter {
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}
