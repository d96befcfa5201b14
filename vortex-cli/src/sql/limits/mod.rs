//! The limits on a query's size and nesting, which `docs/safety.md` states.
//!
//! DataFusion takes quadratic or exponential time over some shapes of query. Each is measured, in about linear time,
//! just before the step that would be slow: the tokens before parsing, and the syntax tree before planning.

mod columns;
mod dialect;
mod names;
mod tokens;
mod tree;

use std::collections::VecDeque;

use anyhow::{Result, bail, ensure};
use datafusion::common::DataFusionError;
use datafusion::sql::parser::{DFParserBuilder, Statement};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::ParserError;
use datafusion::sql::sqlparser::tokenizer::Tokenizer;

use self::dialect::BoundedDialect;

const MAX_QUERY_BYTES: usize = 1 << 20;
/// DataFusion's default. A subquery takes two or three of these levels.
const MAX_PARSER_DEPTH: usize = 50;

pub fn check_length(query: &str) -> Result<()> {
    ensure!(
        query.len() <= MAX_QUERY_BYTES,
        "the query is longer than the limit of 1 MiB"
    );
    Ok(())
}

/// The statements of a query that is within the limits.
pub fn parse(query: &str) -> Result<VecDeque<Statement>> {
    let tokens = Tokenizer::new(&GenericDialect, query)
        .tokenize_with_location()
        .map_err(|error| DataFusionError::from(ParserError::from(error)))?;
    tokens::check(&tokens)?;

    let dialect = BoundedDialect::new(tokens.len());
    let parsed = DFParserBuilder::new(tokens)
        .with_dialect(&dialect)
        .with_recursion_limit(MAX_PARSER_DEPTH)
        .build()?
        .parse_statements();
    if let Some(place) = dialect.gave_up_at() {
        bail!(
            "the parser reached its limit of retries{place}: look for a mistake near there, or nest the query less deeply"
        );
    }
    let statements = match parsed {
        Err(DataFusionError::SQL(error, _)) if *error == ParserError::RecursionLimitExceeded => {
            bail!("the query nests deeper than the parser's limit of {MAX_PARSER_DEPTH} levels")
        }
        other => other?,
    };
    tree::check(&statements)?;
    Ok(statements)
}
