//! The table of operators and functions.
//!
//! An entry has names, a number of arguments, and a *rule*. The rule looks at the arguments' types and at those that
//! are constant. It answers with a [`Signature`], or with `None` if it does not take such arguments.

mod arithmetic;
mod choice;
mod doubles;
mod fields;
mod intervals;
mod lists;
mod patterns;
mod rounding;
mod text;
mod truncation;
mod vectors;

use std::ops::RangeInclusive;

use itertools::Itertools;
use vortex_buffer::{Result, ensure, error};

use self::arithmetic::Operator;
use self::fields::Part;
use self::text::Ends;
use self::vectors::Measure;
use super::base::argument::Argument;
use super::base::operands::OnFailure;
use super::base::signature::{Resolution, Signature};
use super::base::strings::TargetCase;
use super::base::types::SqlType;
use super::call::Call;
use super::cast::conversion_of;
use crate::like::Anchor;
use crate::place::excerpt;

type Rule = fn(&[Argument]) -> Resolution;

struct Function {
    names: &'static [&'static str],
    arguments: RangeInclusive<usize>,
    /// They are tried in turn.
    rules: &'static [Rule],
}

const fn function(
    names: &'static [&'static str],
    arguments: RangeInclusive<usize>,
    rules: &'static [Rule],
) -> Function {
    Function {
        names,
        arguments,
        rules,
    }
}

const MANY: usize = usize::MAX;

#[rustfmt::skip]
static FUNCTIONS: &[Function] = &[
    // Numbers
    function(&["+"], 1..=2, &[arithmetic::positive, intervals::add, |args| arithmetic::binary(args, Operator::Add)]),
    function(&["-"], 1..=2, &[arithmetic::negate, intervals::subtract, |args| arithmetic::binary(args, Operator::Subtract)]),
    function(&["*"], 2..=2, &[intervals::multiply, |args| arithmetic::binary(args, Operator::Multiply)]),
    function(&["/"], 2..=2, &[intervals::divide, |args| arithmetic::binary(args, Operator::Divide)]),
    function(&["//"], 2..=2, &[|args| arithmetic::binary(args, Operator::Quotient)]),
    function(&["%", "mod"], 2..=2, &[|args| arithmetic::binary(args, Operator::Remainder)]),
    function(&["abs"], 1..=1, &[arithmetic::abs]),
    function(&["round"], 1..=2, &[rounding::round]),
    function(&["floor"], 1..=1, &[rounding::floor]),
    function(&["ceil", "ceiling"], 1..=1, &[rounding::ceil]),
    function(&["sqrt"], 1..=1, &[doubles::sqrt]),
    function(&["ln"], 1..=1, &[doubles::ln]),
    function(&["pow", "power"], 2..=2, &[doubles::pow]),
    function(&["isnan"], 1..=1, &[doubles::is_nan]),

    // Choices
    function(&["nullif"], 2..=2, &[choice::nullif]),
    function(&["least"], 1..=MANY, &[choice::least]),
    function(&["greatest"], 1..=MANY, &[choice::greatest]),

    // Text
    function(&["||"], 2..=2, &[lists::concatenate, text::concatenate]),
    function(&["lower", "lcase"], 1..=1, &[|args| text::change_case(args, TargetCase::Lower)]),
    function(&["upper", "ucase"], 1..=1, &[|args| text::change_case(args, TargetCase::Upper)]),
    function(&["length", "len"], 1..=1, &[text::length, lists::length]),
    function(&["char_length", "character_length"], 1..=1, &[text::length]),
    function(&["trim"], 1..=2, &[|args| text::trim(args, Ends::Both)]),
    function(&["ltrim"], 1..=2, &[|args| text::trim(args, Ends::Start)]),
    function(&["rtrim"], 1..=2, &[|args| text::trim(args, Ends::End)]),
    function(&["substring", "substr"], 2..=3, &[text::substring]),
    function(&["left"], 2..=2, &[text::left]),
    function(&["right"], 2..=2, &[text::right]),
    function(&["starts_with", "prefix"], 2..=2, &[|args| text::search(args, Anchor::Start)]),
    function(&["ends_with", "suffix"], 2..=2, &[|args| text::search(args, Anchor::End)]),
    function(&["contains"], 2..=2, &[|args| text::search(args, Anchor::Anywhere), lists::contains, lists::has_key]),
    function(&["regexp_matches"], 2..=3, &[patterns::regexp_matches]),

    // Time
    function(&["extract", "date_part", "datepart"], 2..=2, &[fields::extract]),
    function(&["date"], 1..=1, &[|args| conversion_of(&args[0], &SqlType::DATE).map(Some)]),
    function(&["year"], 1..=1, &[|args| fields::field(args, Part::Year)]),
    function(&["quarter"], 1..=1, &[|args| fields::field(args, Part::Quarter)]),
    function(&["month"], 1..=1, &[|args| fields::field(args, Part::Month)]),
    function(&["week", "weekofyear"], 1..=1, &[|args| fields::field(args, Part::Week)]),
    function(&["day", "dayofmonth"], 1..=1, &[|args| fields::field(args, Part::Day)]),
    function(&["dayofweek", "weekday"], 1..=1, &[|args| fields::field(args, Part::DayOfWeek)]),
    function(&["isodow"], 1..=1, &[|args| fields::field(args, Part::IsoDayOfWeek)]),
    function(&["dayofyear"], 1..=1, &[|args| fields::field(args, Part::DayOfYear)]),
    function(&["hour"], 1..=1, &[|args| fields::field(args, Part::Hour)]),
    function(&["minute"], 1..=1, &[|args| fields::field(args, Part::Minute)]),
    function(&["second"], 1..=1, &[|args| fields::field(args, Part::Second)]),
    function(&["epoch"], 1..=1, &[|args| fields::field(args, Part::Epoch)]),
    // What binding makes of `+` and `-` for computed days in a zone.
    function(&["+days"], 2..=2, &[|args| intervals::shift_by_days(args, Operator::Add)]),
    function(&["-days"], 2..=2, &[|args| intervals::shift_by_days(args, Operator::Subtract)]),
    function(&["date_trunc", "datetrunc"], 2..=2, &[truncation::date_trunc]),

    // Lists, maps and vectors
    function(&["[]"], 2..=2, &[lists::element, lists::lookup, text::character]),
    function(&["list_extract", "list_element", "array_extract"], 2..=2, &[lists::element]),
    function(&["list_value"], 0..=MANY, &[lists::list_value]),
    function(&["array_length"], 1..=1, &[lists::length]),
    function(&["list_contains", "list_has", "array_contains", "array_has"], 2..=2, &[lists::contains]),
    function(&["array_distance", "list_distance"], 2..=2, &[|args| vectors::measure(args, Measure::Distance)]),
    function(&["array_inner_product", "list_inner_product"], 2..=2, &[|args| vectors::measure(args, Measure::InnerProduct)]),
    function(&["array_cosine_similarity", "list_cosine_similarity"], 2..=2, &[|args| vectors::measure(args, Measure::Cosine)]),
];

/// The names of all functions and operators, in lower case.
pub fn names() -> impl Iterator<Item = &'static str> {
    FUNCTIONS
        .iter()
        .flat_map(|function| function.names.iter().copied())
}

/// Binds the function or operator that has one of the [`names`].
pub fn bind(name: &str, arguments: &[Argument]) -> Result<Call> {
    let Some(function) = FUNCTIONS
        .iter()
        .find(|function| function.names.contains(&name))
    else {
        return Err(error!(Invalid, "there is no function {:?}", excerpt(name)));
    };
    ensure!(
        function.arguments.contains(&arguments.len()),
        Invalid,
        "{name} takes {}, not {}",
        describe_count(&function.arguments),
        arguments.len()
    );
    let signature = function.signature(name, arguments)?;
    Call::new(signature, arguments, OnFailure::Error)
}

impl Function {
    fn signature(&self, name: &str, arguments: &[Argument]) -> Result<Signature> {
        for rule in self.rules {
            if let Some(signature) = rule(arguments)? {
                return Ok(signature);
            }
        }
        let types: Vec<_> = arguments.iter().map(Argument::own_type).try_collect()?;
        Err(error!(
            Invalid,
            "{name} does not take {}",
            excerpt(types.iter().format(" and "))
        ))
    }
}

fn describe_count(count: &RangeInclusive<usize>) -> String {
    match (*count.start(), *count.end()) {
        (1, 1) => "1 argument".into(),
        (least, MANY) => format!("{least} or more arguments"),
        (least, most) if least == most => format!("{least} arguments"),
        (least, most) => format!("{least} or {most} arguments"),
    }
}
