//! `regexp_matches`, in the syntax of RE2.

use regex::{Regex, RegexBuilder};
use vortex_buffer::{Error, Result, error};

use crate::functions::base::argument::Argument;
use crate::functions::base::operands::{Operands, Outcome};
use crate::functions::base::signature::{Resolution, Signature};
use crate::functions::base::strings::Texts;
use crate::functions::base::types::SqlType;
use crate::place::excerpt;

/// The memory that a small expression takes with its caches, and the most that the `regex` crate allows by default.
const LEAST_REGEX_BYTES: usize = 16 << 10;
const MOST_REGEX_BYTES: usize = 10 << 20;

struct CompiledRegex {
    regex: Regex,
    /// A limit on its size that it is within.
    bytes: usize,
}

/// What the letters of the third argument ask for.
#[derive(Clone, Copy, Default)]
struct RegexOptions {
    ignores_case: bool,
    dot_matches_line_break: bool,
    is_literal: bool,
}

pub fn regexp_matches(arguments: &[Argument]) -> Resolution {
    if !arguments.iter().all(Argument::is_text) {
        return Ok(None);
    }
    let options = match arguments.get(2) {
        Some(letters) => RegexOptions::parse(letters)?,
        None => RegexOptions::default(),
    };
    let Some(pattern) = arguments[1].text() else {
        let parameters = [SqlType::Text, SqlType::Text];
        let kernel = move |operands: &mut Operands<'_>| match_each_pattern(operands, options);
        return Ok(Some(Signature::new(parameters, SqlType::Bool, kernel)));
    };
    let CompiledRegex { regex, bytes } = options.compile(pattern, LEAST_REGEX_BYTES)?;
    let signature = Signature::new([SqlType::Text], SqlType::Bool, move |operands| {
        let texts = Texts::of(&operands.arrays[0]);
        operands.test(|row| regex.is_match(texts.at(row)))
    });
    Ok(Some(signature.never_failing().holding(bytes)))
}

/// Compiles a pattern whenever it differs from that of the row before.
fn match_each_pattern(operands: &mut Operands<'_>, options: RegexOptions) -> Outcome {
    let texts = Texts::of(&operands.arrays[0]);
    let patterns = Texts::of(&operands.arrays[1]);
    let mut pattern = "";
    let mut regex = options.compile(pattern, MOST_REGEX_BYTES)?.regex;
    let mut matches = operands.cx.vec(operands.rows)?;
    for row in 0..operands.rows {
        if operands.is_valid(row) && patterns.at(row) != pattern {
            pattern = patterns.at(row);
            regex = options.compile(pattern, MOST_REGEX_BYTES)?.regex;
        }
        matches.push(regex.is_match(texts.at(row)));
    }
    operands.test(|row| matches[row])
}

impl RegexOptions {
    fn parse(letters: &Argument) -> Result<Self> {
        let Some(letters) = letters.text() else {
            return Err(error!(
                Invalid,
                "the options of a regular expression must be constant text"
            ));
        };
        let mut options = Self::default();
        for letter in letters.chars() {
            match letter {
                'c' => options.ignores_case = false,
                'i' => options.ignores_case = true,
                'l' => options.is_literal = true,
                'm' | 'n' | 'p' => options.dot_matches_line_break = false,
                's' => options.dot_matches_line_break = true,
                ' ' | '\t' | '\n' => {}
                _ => {
                    return Err(error!(
                        Invalid,
                        "{letter:?} is no option of a regular expression"
                    ));
                }
            }
        }
        Ok(options)
    }

    /// The crate does not tell the size of an expression, so this tries growing limits, of which `bytes` is the first.
    fn compile(self, pattern: &str, mut bytes: usize) -> Result<CompiledRegex> {
        let translated = if self.is_literal {
            regex::escape(pattern)
        } else {
            from_re2(pattern)
        };
        let mut builder = RegexBuilder::new(&translated);
        builder.case_insensitive(self.ignores_case);
        builder.dot_matches_new_line(self.dot_matches_line_break);
        loop {
            match builder.size_limit(bytes).build() {
                Ok(regex) => return Ok(CompiledRegex { regex, bytes }),
                Err(regex::Error::CompiledTooBig(_)) if bytes < MOST_REGEX_BYTES => {
                    bytes = MOST_REGEX_BYTES.min(4 * bytes);
                }
                Err(cause) => return Err(invalid_regex(pattern, &cause)),
            }
        }
    }
}

fn invalid_regex(pattern: &str, cause: &regex::Error) -> Error {
    // The lines before the last draw the translated pattern.
    let cause = cause.to_string();
    let reason = cause
        .lines()
        .last()
        .unwrap_or_default()
        .trim_start_matches("error: ");
    error!(
        Invalid,
        "the regular expression {:?} is invalid: {reason}",
        excerpt(pattern)
    )
}

/// Rewrites what the `regex` crate would read differently.
fn from_re2(pattern: &str) -> String {
    let mut out = String::with_capacity(pattern.len());
    let mut rest = pattern;
    while let Some(character) = take_character(&mut rest) {
        match character {
            '\\' => translate_escape(&mut rest, &mut out),
            '[' => translate_class(&mut rest, &mut out),
            '{' if !starts_with_count(rest) => out.push_str(r"\{"),
            _ => out.push(character),
        }
    }
    out
}

fn take_character(rest: &mut &str) -> Option<char> {
    let mut characters = rest.chars();
    let first = characters.next()?;
    *rest = characters.as_str();
    Some(first)
}

/// Whether the text after a brace goes on as in `{2}`, `{2,}` or `{2,5}`.
fn starts_with_count(text: &str) -> bool {
    let is_digit = |character: char| character.is_ascii_digit();
    let after_least = text.trim_start_matches(is_digit);
    let after_most = match after_least.strip_prefix(',') {
        Some(most) => most.trim_start_matches(is_digit),
        None => after_least,
    };
    after_least.len() < text.len() && after_most.starts_with('}')
}

/// Translates what follows a backslash. RE2's digits, spaces and words are those of ASCII.
fn translate_escape(rest: &mut &str, out: &mut String) {
    match take_character(rest) {
        Some('d') => out.push_str("[0-9]"),
        Some('D') => out.push_str("[^0-9]"),
        Some('s') => out.push_str(r"[\t\n\f\r ]"),
        Some('S') => out.push_str(r"[^\t\n\f\r ]"),
        Some('w') => out.push_str("[0-9A-Za-z_]"),
        Some('W') => out.push_str("[^0-9A-Za-z_]"),
        Some('b') => out.push_str(r"(?-u:\b)"),
        Some('B') => out.push_str(r"(?-u:\B)"),
        Some('Q') => {
            let (quoted, after) = rest.split_once(r"\E").unwrap_or((rest, ""));
            out.push_str(&regex::escape(quoted));
            *rest = after;
        }
        Some(plain @ ('<' | '>')) => out.push(plain),
        Some(escaped) => {
            out.push('\\');
            out.push(escaped);
            // The braces of \p{Greek} and \x{20AC} are no count.
            if matches!(escaped, 'p' | 'P' | 'x') && rest.starts_with('{') {
                copy_through('}', rest, out);
            }
        }
        None => out.push('\\'),
    }
}

/// Translates what follows a bracket. RE2 has no classes within classes, and no operators on them.
fn translate_class(rest: &mut &str, out: &mut String) {
    out.push('[');
    if rest.starts_with('^') {
        copy_through('^', rest, out);
    }
    let start = out.len();
    while let Some(character) = take_character(rest) {
        match character {
            ']' if out.len() > start => return out.push(']'),
            '\\' => translate_escape(rest, out),
            '[' if rest.starts_with(':') && rest.contains(":]") => {
                out.push('[');
                copy_through(']', rest, out);
            }
            '-' if out.len() > start && !out.ends_with('-') => out.push('-'),
            '[' | ']' | '&' | '~' | '-' => {
                out.push_str(&format!(r"\x{:02X}", u32::from(character)))
            }
            _ => out.push(character),
        }
    }
}

fn copy_through(last: char, rest: &mut &str, out: &mut String) {
    while let Some(character) = take_character(rest) {
        out.push(character);
        if character == last {
            break;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_expression_is_charged_by_its_compiled_size() {
        let held_bytes = |pattern: &str| {
            let arguments = ["text", pattern].map(|text| Argument::Literal(text.into()));
            regexp_matches(&arguments).unwrap().unwrap().held_bytes
        };
        assert_eq!(held_bytes("^a.b"), LEAST_REGEX_BYTES);
        assert!(held_bytes(r"\pL{20}") >= 16 * LEAST_REGEX_BYTES);
    }
}
