//! A bound on the parser's backtracking.
//!
//! When `CAST(...)` does not parse, the parser reads it again as a call of a function named `cast`, and it does the like
//! for many other forms. So each level around a mistake doubles the time. A dialect is consulted at the start of every
//! expression, which lets it count the readings and end them.

use std::any::TypeId;
use std::cell::{Cell, RefCell};

use datafusion::sql::sqlparser::ast::Expr;
use datafusion::sql::sqlparser::dialect::{Dialect, GenericDialect};
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::Location;

/// How often one expression may be read. That is seven nested forms, each read in two ways.
const MAX_READINGS: u8 = 128;

/// DataFusion's default dialect, but for giving up.
#[derive(Debug)]
pub struct BoundedDialect {
    /// For each token, how often an expression was started there.
    readings: RefCell<Vec<u8>>,
    gave_up_at: Cell<Option<Location>>,
}

impl BoundedDialect {
    pub fn new(tokens: usize) -> Self {
        Self {
            // The last is for the end of the text.
            readings: RefCell::new(vec![0; tokens + 1]),
            gave_up_at: Cell::new(None),
        }
    }

    /// If there is such a place, whatever the parser returned is void.
    pub fn gave_up_at(&self) -> Option<Location> {
        self.gave_up_at.get()
    }

    fn count_reading(&self, parser: &Parser<'_>) {
        let mut readings = self.readings.borrow_mut();
        let position = parser.index().min(readings.len() - 1);
        readings[position] += 1;
        if readings[position] > MAX_READINGS {
            self.gave_up_at
                .set(Some(parser.peek_token_ref().span.start));
        }
    }
}

macro_rules! as_in_generic_dialect {
    ($($method:ident,)*) => {
        $(fn $method(&self) -> bool {
            GenericDialect.$method()
        })*
    };
}

impl Dialect for BoundedDialect {
    fn parse_prefix(&self, parser: &mut Parser<'_>) -> Option<Result<Expr, ParserError>> {
        if self.gave_up_at().is_some() {
            return Some(Err(ParserError::RecursionLimitExceeded));
        }
        self.count_reading(parser);
        None
    }

    fn dialect(&self) -> TypeId {
        GenericDialect.dialect()
    }

    fn is_delimited_identifier_start(&self, letter: char) -> bool {
        GenericDialect.is_delimited_identifier_start(letter)
    }

    fn is_identifier_start(&self, letter: char) -> bool {
        GenericDialect.is_identifier_start(letter)
    }

    fn is_identifier_part(&self, letter: char) -> bool {
        GenericDialect.is_identifier_part(letter)
    }

    // All the other methods that `GenericDialect` overrides in sqlparser 0.62.
    as_in_generic_dialect! {
        allow_extract_custom, allow_extract_single_quotes, support_map_literal_syntax,
        supports_array_join_syntax, supports_array_typedef_with_brackets,
        supports_asc_desc_in_column_definition, supports_bitwise_shift_operators,
        supports_comma_separated_set_assignments, supports_comma_separated_trim,
        supports_comment_on, supports_comment_optimizer_hint, supports_connect_by,
        supports_constraint_keyword_without_name, supports_create_index_with_clause,
        supports_create_view_comment_syntax, supports_cte_without_as,
        supports_data_type_signed_suffix, supports_detach, supports_dictionary_syntax,
        supports_empty_projections, supports_explain_with_utility_options,
        supports_extract_comma_syntax, supports_filter_during_aggregation,
        supports_from_first_select, supports_group_by_expr, supports_group_by_with_modifier,
        supports_install, supports_interpolate, supports_interval_options,
        supports_key_column_option, supports_left_associative_joins_without_parens,
        supports_limit_by, supports_limit_comma, supports_load_extension, supports_match_against,
        supports_match_recognize, supports_multiline_comment_hints,
        supports_named_fn_args_with_assignment_operator, supports_nested_comments,
        supports_optimize_table, supports_parens_around_table_factor,
        supports_parenthesized_set_variables, supports_partition_by_after_order_by,
        supports_pipe_operator, supports_prewhere, supports_projection_trailing_commas,
        supports_quote_delimited_string, supports_select_format,
        supports_select_item_multi_column_alias, supports_select_wildcard_except,
        supports_select_wildcard_exclude, supports_select_wildcard_ilike,
        supports_select_wildcard_rename, supports_select_wildcard_replace, supports_set_names,
        supports_settings, supports_start_transaction_modifier, supports_string_escape_constant,
        supports_struct_literal, supports_try_convert, supports_unicode_string_literal,
        supports_update_order_by, supports_user_host_grantee, supports_values_as_table_factor,
        supports_window_clause_named_window_reference, supports_window_function_null_treatment_arg,
        supports_with_fill, supports_xml_expressions,
    }
}
