//! The size of computed columns when they are written out.
//!
//! DataFusion replaces a computed column by its definition as it moves filters, sorts and projections down a plan.
//! Through nested selects of `x + x AS x` the expression doubles at each step, and with `{a: x, b: x}` so does its type.

use std::collections::HashMap;
use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{Expr, Select, SelectItem, TableAlias, visit_expressions};

use super::names::normalized;

/// For each computed column by its name, the parts of its definition. Of two with one name, the larger counts.
#[derive(Clone, Default)]
pub struct ColumnSizes(HashMap<String, usize>);

impl ColumnSizes {
    pub fn merge(&mut self, other: &Self) {
        for (name, &size) in &other.0 {
            self.record(name.clone(), size);
        }
    }

    fn record(&mut self, name: String, size: usize) {
        let known = self.0.entry(name).or_default();
        *known = size.max(*known);
    }

    /// Adds the names of `t(a, b)`. Positions are not tracked, so each is taken to be the largest column.
    pub fn rename(&mut self, alias: &TableAlias) {
        let largest = self.0.values().copied().max().unwrap_or(1);
        for column in &alias.columns {
            self.record(normalized(&column.name), largest);
        }
    }

    /// Turns the columns that `select` reads into those that it gives. Returns the most parts that writing them out
    /// adds to one of its expressions.
    pub fn pass_through(&mut self, select: &Select) -> usize {
        let mut defined = Self::default();
        let mut most_added = 0;
        for item in &select.projection {
            let (SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. }) = item
            else {
                continue;
            };
            let parts = self.parts_of(expr);
            most_added = most_added.max(parts.added);
            if let SelectItem::ExprWithAlias { alias, .. } = item {
                defined.record(normalized(alias), parts.own.saturating_add(parts.added));
            }
        }
        if let Some(filter) = &select.selection {
            most_added = most_added.max(self.parts_of(filter).added);
        }
        self.0.extend(defined.0);
        most_added
    }

    fn parts_of(&self, expr: &Expr) -> Parts {
        let mut parts = Parts { own: 0, added: 0 };
        let _ = visit_expressions(expr, |part| {
            parts.own += 1;
            let name = match part {
                Expr::Identifier(name) => Some(name),
                Expr::CompoundIdentifier(names) => names.last(),
                _ => None,
            };
            if let Some(name) = name
                && let Some(size) = self.0.get(&normalized(name))
            {
                // The definition takes the place of the name itself.
                parts.added = parts.added.saturating_add(size - 1);
            }
            ControlFlow::<()>::Continue(())
        });
        parts
    }
}

struct Parts {
    own: usize,
    /// By writing out columns.
    added: usize,
}
