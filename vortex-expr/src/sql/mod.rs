//! Parsing SQL expressions.
//!
//! `sqlparser` supplies the tokens, the precedences and the types. The forms of an expression are put together here, in
//! one pass, because its grammar of all SQL backtracks without bound, and can overflow the stack.

mod operands;
mod operators;
mod parser;
mod tokens;

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::Token;
use vortex_buffer::Result;

use self::parser::ExprParser;
use crate::tree::{Expr, ExprKind};

/// One item of a `SELECT` list. A name and an expression make one.
#[derive(Clone, Debug)]
pub enum SelectItem {
    /// `*`, which stands for all the columns.
    AllColumns,
    /// A column of the result.
    Named(String, Expr),
}

impl<Name: Into<String>> From<(Name, Expr)> for SelectItem {
    fn from((name, expr): (Name, Expr)) -> Self {
        Self::Named(name.into(), expr)
    }
}

impl Expr {
    /// Parses a SQL expression, such as the condition of a `WHERE` clause.
    pub fn parse(text: &str) -> Result<Self> {
        let mut parser = ExprParser::new(text)?;
        let expr = parser.whole_expr()?;
        parser.finish("an operator")?;
        Ok(expr)
    }

    /// Parses the list of a `SELECT`. An item without `AS` is named by its column, or else by its text.
    ///
    /// ```
    /// use vortex_expr::{Expr, SelectItem};
    ///
    /// let items = Expr::parse_list("item, price * quantity AS total")?;
    /// assert!(matches!(&items[1], SelectItem::Named(name, _) if name == "total"));
    /// # Ok::<(), vortex_array::Error>(())
    /// ```
    pub fn parse_list(text: &str) -> Result<Vec<SelectItem>> {
        let mut parser = ExprParser::new(text)?;
        let mut items = vec![select_item(&mut parser)?];
        while parser.tokens.accept(&Token::Comma)? {
            items.push(select_item(&mut parser)?);
        }
        parser.finish("an operator, AS or a comma")?;
        Ok(items)
    }
}

fn select_item(parser: &mut ExprParser) -> Result<SelectItem> {
    if parser.tokens.accept(&Token::Mul)? {
        return Ok(SelectItem::AllColumns);
    }
    let start = parser.tokens.position();
    let expr = parser.whole_expr()?;
    let name = if parser.tokens.accept_keyword(Keyword::AS)? {
        parser.name()?
    } else if let ExprKind::Column(names) = expr.kind() {
        names.join(".")
    } else {
        parser.tokens.since(start).text().into()
    };
    Ok(SelectItem::Named(name, expr))
}
