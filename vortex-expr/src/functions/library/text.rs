//! Functions of text. Lengths and positions count code points.

use std::ops::Range;

use memchr::memmem;

use crate::functions::base::argument::Argument;
use crate::functions::base::operands::{Operands, Outcome, at};
use crate::functions::base::signature::{Resolution, Signature};
use crate::functions::base::strings::{TargetCase, Texts, flip_case, joined, parts, written};
use crate::functions::base::types::SqlType;
use crate::like::Anchor;

/// A kernel that never fails, if all arguments are text.
fn of_texts(
    arguments: &[Argument],
    result: SqlType,
    kernel: impl Fn(&mut Operands<'_>) -> Outcome + Send + Sync + 'static,
) -> Resolution {
    if !arguments.iter().all(Argument::is_text) {
        return Ok(None);
    }
    let parameters = vec![SqlType::Text; arguments.len()];
    Ok(Some(
        Signature::new(parameters, result, kernel).never_failing(),
    ))
}

/// `||` joins bytes to bytes, and all else as text.
pub fn concatenate(arguments: &[Argument]) -> Resolution {
    let common = match [arguments[0].own_type()?, arguments[1].own_type()?] {
        [left, right] if left.is_nested() || right.is_nested() => return Ok(None),
        [SqlType::Bytes, SqlType::Bytes | SqlType::Null] | [SqlType::Null, SqlType::Bytes] => {
            SqlType::Bytes
        }
        _ => SqlType::Text,
    };
    Ok(Some(
        Signature::new([common.clone(), common.clone()], common, joined).never_failing(),
    ))
}

pub fn change_case(arguments: &[Argument], target: TargetCase) -> Resolution {
    of_texts(arguments, SqlType::Text, move |operands| {
        let texts = Texts::of(&operands.arrays[0]);
        if texts.is_dense() {
            return flip_case(operands, target, |text, out| {
                write_other_case(out, text, target)
            });
        }
        written(operands, &mut |row, out| {
            write_other_case(out, texts.at(row), target);
            Some(())
        })
    })
}

fn write_other_case(out: &mut String, text: &str, target: TargetCase) {
    match target {
        TargetCase::Lower if text.is_ascii() => {
            out.push_str(text);
            out.make_ascii_lowercase();
        }
        TargetCase::Upper if text.is_ascii() => {
            out.push_str(text);
            out.make_ascii_uppercase();
        }
        TargetCase::Lower => text
            .chars()
            .for_each(|character| out.push(lower(character))),
        TargetCase::Upper => text
            .chars()
            .for_each(|character| out.push(upper(character))),
    }
}

/// Unicode's simple mapping, of one character to one. Only `İ` has a longer one, which adds a dot to the `i`.
fn lower(character: char) -> char {
    if character.is_ascii() {
        return character.to_ascii_lowercase();
    }
    character.to_lowercase().next().unwrap_or(character)
}

/// Unicode's simple mapping, where Rust has the full one. DuckDB adds `ß`.
fn upper(character: char) -> char {
    let further = |distance| char::from_u32(u32::from(character) + distance).unwrap_or(character);
    let mut full = character.to_uppercase();
    match character {
        _ if full.len() == 1 => full.next().unwrap_or(character),
        'ß' => 'ẞ',
        // Greek with an iota below.
        'ᾀ'..='ᾇ' | 'ᾐ'..='ᾗ' | 'ᾠ'..='ᾧ' => further(8),
        'ᾳ' | 'ῃ' | 'ῳ' => further(9),
        _ => character,
    }
}

pub fn length(arguments: &[Argument]) -> Resolution {
    of_texts(arguments, SqlType::I64, |operands| {
        let texts = Texts::of(&operands.arrays[0]);
        let lengths = if texts.is_plainly_ascii() {
            // A view starts with its length.
            operands.map(texts.views(), |view| Some(i64::from(view as u32)))?
        } else {
            operands.each(|row| Some(count_characters(texts.at(row)) as i64))?
        };
        operands.finish(lengths)
    })
}

#[inline]
fn count_characters(text: &str) -> usize {
    if text.is_ascii() {
        text.len()
    } else {
        text.chars().count()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Ends {
    Start,
    End,
    Both,
}

/// Removes spaces, or any of the characters of a second argument.
pub fn trim(arguments: &[Argument], ends: Ends) -> Resolution {
    of_texts(arguments, SqlType::Text, move |operands| {
        match operands.arrays.get(1) {
            Some(unwanted) => {
                let unwanted = Texts::of(unwanted);
                parts(operands, |row, text| {
                    trimmed(text, ends, |character| unwanted.at(row).contains(character))
                })
            }
            None => parts(operands, |_, text| trimmed(text, ends, is_space)),
        }
    })
}

/// Unicode's space separators, among which are no tabs or line breaks.
#[inline(always)]
fn is_space(character: char) -> bool {
    matches!(
        character,
        ' ' | '\u{A0}' | '\u{1680}' | '\u{2000}'
            ..='\u{200A}' | '\u{202F}' | '\u{205F}' | '\u{3000}'
    )
}

#[inline(always)]
fn trimmed(text: &str, ends: Ends, is_unwanted: impl Fn(char) -> bool) -> Range<usize> {
    let mut rest = text;
    if ends != Ends::End {
        rest = rest.trim_start_matches(&is_unwanted);
    }
    let start = text.len() - rest.len();
    if ends != Ends::Start {
        rest = rest.trim_end_matches(&is_unwanted);
    }
    start..start + rest.len()
}

/// Position 1 is the first character, 0 lies before that, and -1 is the last. A negative count reaches backwards.
pub fn substring(arguments: &[Argument]) -> Resolution {
    characters(arguments, i64::MAX)
}

/// `text[position]`
pub fn character(arguments: &[Argument]) -> Resolution {
    characters(arguments, 1)
}

fn characters(arguments: &[Argument], default_count: i64) -> Resolution {
    if !arguments[0].is_text() || !arguments[1..].iter().all(Argument::is_integer) {
        return Ok(None);
    }
    let parameters = [SqlType::Text, SqlType::I64, SqlType::I64]
        .into_iter()
        .take(arguments.len());
    let signature = Signature::new(parameters, SqlType::Text, move |operands| {
        let positions = operands.values::<i64>(1);
        let counts = match operands.arrays.len() {
            3 => operands.values::<i64>(2),
            _ => vec![default_count].into(),
        };
        if Texts::of(&operands.arrays[0]).is_plainly_ascii() {
            return parts(operands, |row, text| {
                span(text.len(), at(&positions, row), at(&counts, row))
            });
        }
        parts(operands, |row, text| {
            let len = count_characters(text);
            let span = span(len, at(&positions, row), at(&counts, row));
            if len == text.len() {
                return span;
            }
            let start = byte_position(text, span.start);
            start..start + byte_position(&text[start..], span.len())
        })
    });
    Ok(Some(signature.never_failing()))
}

pub fn left(arguments: &[Argument]) -> Resolution {
    at_one_end(arguments, |text, kept, _| 0..byte_position(text, kept))
}

pub fn right(arguments: &[Argument]) -> Resolution {
    at_one_end(arguments, |text, kept, len| {
        byte_position(text, len - kept)..text.len()
    })
}

/// Keeps a count of characters, or all but so many if it is negative. `bytes` is told how many are kept, of how many.
fn at_one_end(arguments: &[Argument], bytes: fn(&str, usize, usize) -> Range<usize>) -> Resolution {
    if !arguments[0].is_text() || !arguments[1].is_integer() {
        return Ok(None);
    }
    let signature = Signature::new(
        [SqlType::Text, SqlType::I64],
        SqlType::Text,
        move |operands| {
            let counts = operands.values::<i64>(1);
            parts(operands, |row, text| {
                let len = count_characters(text) as i64;
                let count = at(&counts, row);
                let kept = if count < 0 { len + count } else { count };
                bytes(text, kept.clamp(0, len) as usize, len as usize)
            })
        },
    );
    Ok(Some(signature.never_failing()))
}

/// Which of `len` characters a substring has.
#[inline(always)]
fn span(len: usize, position: i64, count: i64) -> Range<usize> {
    let len = len as i64;
    let anchor = if position < 0 {
        len + position
    } else {
        position - 1
    };
    let reach = anchor.saturating_add(count);
    anchor.min(reach).clamp(0, len) as usize..anchor.max(reach).clamp(0, len) as usize
}

fn byte_position(text: &str, character: usize) -> usize {
    match text.char_indices().nth(character) {
        Some((position, _)) => position,
        None => text.len(),
    }
}

pub fn search(arguments: &[Argument], anchor: Anchor) -> Resolution {
    let finder = arguments[1]
        .text()
        .map(|needle| memmem::Finder::new(needle).into_owned());
    let signature = of_texts(arguments, SqlType::Bool, move |operands| {
        let texts = Texts::of(&operands.arrays[0]);
        let needles = Texts::of(&operands.arrays[1]);
        match (anchor, &finder) {
            (Anchor::Start, _) => operands.test(|row| texts.at(row).starts_with(needles.at(row))),
            (Anchor::End, _) => operands.test(|row| texts.at(row).ends_with(needles.at(row))),
            (Anchor::Anywhere, None) => {
                operands.test(|row| texts.at(row).contains(needles.at(row)))
            }
            (Anchor::Anywhere, Some(finder)) => {
                operands.test(|row| finder.find(texts.at(row).as_bytes()).is_some())
            }
        }
    })?;
    Ok(signature.map(|signature| signature.seeking(anchor)))
}
