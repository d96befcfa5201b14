//! LIKE patterns, as the cheapest test that means the same.

use arrow_buffer::BooleanBuffer;
use bytes::Bytes;
use memchr::memmem::Finder;
use regex::bytes::{Regex, RegexBuilder};
use vortex_buffer::{Result, error};

use crate::Strings;
use crate::filter::{Check, IntervalSet, Pattern};

#[derive(Clone, Debug)]
pub(super) struct Like {
    pub pattern: String,
    pub escape: Option<char>,
    pub any_case: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Piece {
    Exactly(char),
    One,
    Any,
}

#[derive(Debug)]
enum Matcher {
    /// A start, parts that follow each other anywhere, and an end.
    Parts(Vec<u8>, Vec<Finder<'static>>, Vec<u8>),
    Regex(Regex),
}

#[derive(Debug)]
struct Wanting(Matcher, bool);

impl Pattern for Wanting {
    fn passes(&self, value: &[u8]) -> bool {
        let matches = match &self.0 {
            Matcher::Parts(start, parts, end) => {
                let inside = value
                    .strip_prefix(&start[..])
                    .and_then(|rest| rest.strip_suffix(&end[..]));
                let after = |rest, part: &Finder<'_>| {
                    part.find(rest)
                        .map(|at| <[u8]>::split_at(rest, at + part.needle().len()).1)
                };
                inside
                    .and_then(|inside| parts.iter().try_fold(inside, after))
                    .is_some()
            }
            Matcher::Regex(regex) => regex.is_match(value),
        };
        matches == self.1
    }

    fn passing(&self, strings: &Strings) -> BooleanBuffer {
        let longest = match &self.0 {
            Matcher::Parts(_, parts, _) => parts.iter().max_by_key(|part| part.needle().len()),
            Matcher::Regex(_) => None,
        };
        let Some((part, (offsets, bytes))) = longest.zip(strings.as_packed()) else {
            return BooleanBuffer::collect_bool(strings.len(), |row| self.passes(strings.get(row)));
        };
        // One search through all rows is much faster than one in each. Rows without the part cannot match.
        let bytes = &bytes[..offsets[strings.len()] as usize];
        let next_from = |start: usize| {
            part.find(&bytes[start..])
                .map_or(usize::MAX, |at| start + at)
        };
        let mut next = next_from(offsets[0] as usize);
        BooleanBuffer::collect_bool(strings.len(), |row| {
            let end = offsets[row + 1] as usize;
            if next >= end {
                return !self.1;
            }
            next = next_from(end);
            self.passes(strings.get(row))
        })
    }
}

/// The strings from `value` up to the next one after it.
pub(super) fn just(value: &[u8]) -> std::ops::Range<Bytes> {
    let next = Bytes::from([value, &[0]].concat());
    next.slice(..value.len())..next
}

fn starting_with(prefix: &[u8]) -> IntervalSet<Bytes> {
    let next = prefix
        .iter()
        .rposition(|&byte| byte < u8::MAX)
        .map(|at| [&prefix[..at], &[prefix[at] + 1]].concat());
    IntervalSet::from_edges(
        false,
        [prefix.to_vec()].into_iter().chain(next).map(Bytes::from),
    )
}

fn text(pieces: &[Piece]) -> Vec<u8> {
    let letters = pieces.iter().map_while(|piece| {
        if let Piece::Exactly(letter) = piece {
            Some(letter)
        } else {
            None
        }
    });
    letters.collect::<String>().into()
}

impl Like {
    /// Checks that a string passes, all of them, exactly if whether it matches is `wanted`.
    pub fn checks(&self, wanted: bool) -> Result<Vec<Check>> {
        let (mut pieces, mut letters) = (Vec::new(), self.pattern.chars());
        while let Some(letter) = letters.next() {
            pieces.push(match letter {
                _ if Some(letter) == self.escape => {
                    Piece::Exactly(letters.next().unwrap_or(letter))
                }
                '_' => Piece::One,
                '%' => Piece::Any,
                _ => Piece::Exactly(letter),
            });
        }
        pieces.dedup_by(|a, b| (*a, *b) == (Piece::Any, Piece::Any));
        let set =
            |set: IntervalSet<Bytes>| Check::Bytes(if wanted { set } else { set.complement() });
        let parts: Vec<_> = pieces
            .split(|&piece| piece == Piece::Any)
            .map(text)
            .collect();
        let matcher = match &parts[..] {
            _ if self.any_case || pieces.contains(&Piece::One) => {
                Matcher::Regex(self.regex(&pieces)?)
            }
            [start, end] if end.is_empty() => return Ok(vec![set(starting_with(start))]),
            [start, inner @ .., end] => Matcher::Parts(
                start.clone(),
                inner
                    .iter()
                    .map(|it| Finder::new(it).into_owned())
                    .collect(),
                end.clone(),
            ),
            _ => return Ok(vec![set(IntervalSet::from_ranges(vec![just(&parts[0])]))]),
        };
        // The prefix adds nothing to the answer, but zones can be pruned by it.
        let prefix = (wanted && !self.any_case && !parts[0].is_empty())
            .then(|| set(starting_with(&parts[0])));
        Ok(prefix
            .into_iter()
            .chain([Check::Pattern(Box::new(Wanting(matcher, wanted)))])
            .collect())
    }

    fn regex(&self, pieces: &[Piece]) -> Result<Regex> {
        let body = pieces.iter().map(|piece| match piece {
            Piece::Exactly(letter) => regex::escape(letter.encode_utf8(&mut [0; 4])),
            Piece::One => ".".into(),
            Piece::Any => "(?-u:.)*".into(),
        });
        let mut builder = RegexBuilder::new(&format!("^{}$", body.collect::<String>()));
        let regex = builder
            .dot_matches_new_line(true)
            .case_insensitive(self.any_case)
            .build();
        regex.map_err(|_| {
            error!(
                Limit,
                "a LIKE pattern of {} characters is too long",
                pieces.len()
            )
        })
    }
}
