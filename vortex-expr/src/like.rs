//! LIKE patterns, as the cheapest test that means the same.

use std::ops::Range;

use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use bytes::Bytes;
use memchr::memmem::Finder;
use regex::bytes::{Regex, RegexBuilder};
use vortex_array::Strings;
use vortex_array::filter::{Check, IntervalSet, Pattern};
use vortex_buffer::{Result, error};

use crate::needle::{Hit, Needle};
use crate::prefix::bytes_above;

/// Estimates of the memory that a regular expression takes, with its caches: at the least, and for each symbol.
const REGEX_BYTES: usize = 16 << 10;
const REGEX_SYMBOL_BYTES: usize = 1 << 10;

/// How a pattern is read.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LikeOptions {
    pub escape: Option<char>,
    pub case: Case,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Case {
    Sensitive,
    Insensitive,
}

#[derive(Clone, Copy, PartialEq)]
enum Symbol {
    Letter(char),
    /// `_`
    AnyLetter,
    /// `%`
    AnyText,
}

impl Symbol {
    fn is_letter(&self) -> bool {
        matches!(self, Self::Letter(_))
    }
}

impl LikeOptions {
    /// With a backslash as the escape.
    pub fn with_backslash(case: Case) -> Self {
        Self {
            escape: Some('\\'),
            case,
        }
    }

    pub fn parse(self, pattern: &str) -> ParsedLike {
        let mut symbols = Vec::new();
        let mut letters = pattern.chars();
        while let Some(letter) = letters.next() {
            match letter {
                _ if Some(letter) == self.escape => {
                    symbols.push(Symbol::Letter(letters.next().unwrap_or(letter)));
                }
                '%' if symbols.last() == Some(&Symbol::AnyText) => {}
                '%' => symbols.push(Symbol::AnyText),
                '_' => symbols.push(Symbol::AnyLetter),
                _ => symbols.push(Symbol::Letter(letter)),
            }
        }
        ParsedLike {
            symbols,
            case: self.case,
        }
    }
}

/// A pattern whose escapes are resolved.
pub(crate) struct ParsedLike {
    symbols: Vec<Symbol>,
    case: Case,
}

/// Where in a string some text is sought.
#[derive(Clone, Copy, PartialEq)]
pub enum Anchor {
    Start,
    End,
    Anywhere,
}

impl ParsedLike {
    /// Matches the strings that have `text` at `anchor`.
    pub fn having(text: &str, anchor: Anchor) -> Self {
        let mut symbols = Vec::new();
        if anchor != Anchor::Start {
            symbols.push(Symbol::AnyText);
        }
        symbols.extend(text.chars().map(Symbol::Letter));
        if anchor != Anchor::End && symbols.last() != Some(&Symbol::AnyText) {
            symbols.push(Symbol::AnyText);
        }
        Self {
            symbols,
            case: Case::Sensitive,
        }
    }

    fn needs_regex(&self) -> bool {
        self.case == Case::Insensitive || self.symbols.contains(&Symbol::AnyLetter)
    }

    /// The stretches between the `%`s. There is at least one.
    fn stretches(&self) -> impl Iterator<Item = &[Symbol]> {
        self.symbols.split(|&symbol| symbol == Symbol::AnyText)
    }

    /// Roughly the memory that [`ParsedLike::check`] takes beyond that of the text.
    pub fn matcher_bytes(&self) -> usize {
        if self.needs_regex() {
            let symbols = REGEX_SYMBOL_BYTES.saturating_mul(self.symbols.len());
            // One for the whole pattern, and perhaps one for its needle.
            return symbols.saturating_add(REGEX_BYTES).saturating_mul(2);
        }
        let inner_stretches = self.stretches().count().saturating_sub(2);
        inner_stretches.saturating_mul(2 * size_of::<Finder<'_>>())
    }

    /// A check that a string passes exactly if whether it matches is `wanted`.
    pub fn check(&self, wanted: bool) -> Result<Check> {
        let set_check = |matching: IntervalSet<Bytes>| {
            if wanted {
                Check::Bytes(matching)
            } else {
                Check::Bytes(matching.complement())
            }
        };
        let stretches: Vec<_> = self.stretches().map(leading_text).collect();
        let prefix = &stretches[0];
        let matcher = match &stretches[1..] {
            _ if self.needs_regex() => Matcher::Regex(self.regex()?),
            [] => {
                let whole = IntervalSet::from_ranges(vec![only_string(prefix)]);
                return Ok(set_check(whole));
            }
            [suffix] if suffix.is_empty() => return Ok(set_check(starting_with(prefix))),
            [inner @ .., suffix] => Matcher::Stretches {
                prefix: prefix.clone(),
                inner: inner
                    .iter()
                    .map(|text| Finder::new(text).into_owned())
                    .collect(),
                suffix: suffix.clone(),
            },
        };
        let pattern = LikePattern {
            needle: self.needle(&matcher)?,
            is_only_needle: self.is_only_needle(),
            matcher,
            wanted,
        };
        Ok(Check::Pattern(Box::new(pattern)))
    }

    /// Whether it is `%letters%`.
    fn is_only_needle(&self) -> bool {
        match &self.symbols[..] {
            [Symbol::AnyText, letters @ .., Symbol::AnyText] => {
                letters.iter().all(Symbol::is_letter)
            }
            _ => false,
        }
    }

    /// The longest run of letters between two wildcards, if there is one. `matcher` is that of this pattern.
    fn needle(&self, matcher: &Matcher) -> Result<Option<Needle>> {
        if self.is_only_needle()
            && let Matcher::Regex(regex) = matcher
        {
            return Ok(Some(Needle::AnyCase(regex.clone())));
        }
        // A row's start or end is quicker to test than any search is, so those letters are left out.
        let runs: Vec<_> = self.symbols.split(|symbol| !symbol.is_letter()).collect();
        let inner_runs = runs.get(1..runs.len() - 1).unwrap_or_default();
        let longest = inner_runs.iter().max_by_key(|run| run.len());
        let Some(letters) = longest.filter(|run| !run.is_empty()) else {
            return Ok(None);
        };
        let needle = match self.case {
            Case::Sensitive => {
                Needle::Exact(Box::new(Finder::new(&leading_text(letters)).into_owned()))
            }
            Case::Insensitive => Needle::AnyCase(self.compile(&regex_source(letters))?),
        };
        Ok(Some(needle))
    }

    /// A range that holds every match, if they all start alike.
    pub fn prefix_check(&self) -> Option<Check> {
        let prefix = leading_text(&self.symbols);
        if self.case == Case::Insensitive || prefix.is_empty() {
            return None;
        }
        Some(Check::Bytes(starting_with(&prefix)))
    }

    fn regex(&self) -> Result<Regex> {
        // A `%` at either end is left out with its anchor, so that the search may skip ahead, and stop at a match.
        let (start, symbols) = match self.symbols.strip_prefix(&[Symbol::AnyText]) {
            Some(rest) => ("", rest),
            None => ("^", &self.symbols[..]),
        };
        let (symbols, end) = match symbols.strip_suffix(&[Symbol::AnyText]) {
            Some(rest) => (rest, ""),
            None => (symbols, "$"),
        };
        self.compile(&format!("{start}{}{end}", regex_source(symbols)))
    }

    fn compile(&self, source: &str) -> Result<Regex> {
        let regex = RegexBuilder::new(source)
            .dot_matches_new_line(true)
            .case_insensitive(self.case == Case::Insensitive)
            .build();
        let len = self.symbols.len();
        regex.map_err(|_| error!(Limit, "a LIKE pattern of {len} characters is too long"))
    }
}

/// A regular expression for `symbols`, without anchors.
fn regex_source(symbols: &[Symbol]) -> String {
    let mut source = String::new();
    for symbol in symbols {
        match symbol {
            Symbol::Letter(letter) => source += &regex::escape(letter.encode_utf8(&mut [0; 4])),
            Symbol::AnyLetter => source += ".",
            // Any bytes, which is cheaper than any letters and means the same between whole letters.
            Symbol::AnyText => source += "(?-u:.)*",
        }
    }
    source
}

/// The letters before the first wildcard.
fn leading_text(symbols: &[Symbol]) -> Vec<u8> {
    let mut text = String::new();
    for symbol in symbols {
        let Symbol::Letter(letter) = symbol else {
            break;
        };
        text.push(*letter);
    }
    text.into()
}

/// The range that holds only `value`. The next string after any is itself followed by a zero.
pub(crate) fn only_string(value: &[u8]) -> Range<Bytes> {
    let next = Bytes::from([value, &[0]].concat());
    next.slice(..value.len())..next
}

fn starting_with(prefix: &[u8]) -> IntervalSet<Bytes> {
    let mut edges = vec![Bytes::copy_from_slice(prefix)];
    edges.extend(bytes_above(prefix).map(Bytes::from));
    IntervalSet::from_edges(false, edges)
}

#[derive(Debug)]
enum Matcher {
    /// `prefix%inner%inner%suffix`
    Stretches {
        prefix: Vec<u8>,
        inner: Vec<Finder<'static>>,
        suffix: Vec<u8>,
    },
    Regex(Regex),
}

impl Matcher {
    fn matches(&self, value: &[u8]) -> bool {
        match self {
            Self::Regex(regex) => regex.is_match(value),
            Self::Stretches {
                prefix,
                inner,
                suffix,
            } => {
                let Some(middle_len) = value.len().checked_sub(prefix.len() + suffix.len()) else {
                    return false;
                };
                // An empty vector has no real address, and glibc's `memcmp` takes a hundred nanoseconds over that.
                (prefix.is_empty() || value.starts_with(prefix))
                    && (suffix.is_empty() || value.ends_with(suffix))
                    && has_in_order(&value[prefix.len()..][..middle_len], inner)
            }
        }
    }
}

fn has_in_order(mut value: &[u8], texts: &[Finder<'_>]) -> bool {
    for text in texts {
        let Some(start) = text.find(value) else {
            return false;
        };
        value = &value[start + text.needle().len()..];
    }
    true
}

/// Passes the strings for which matching is `wanted`.
#[derive(Debug)]
struct LikePattern {
    matcher: Matcher,
    needle: Option<Needle>,
    /// Whether every string that has the needle matches.
    is_only_needle: bool,
    wanted: bool,
}

impl Pattern for LikePattern {
    fn passes(&self, value: &[u8]) -> bool {
        self.matcher.matches(value) == self.wanted
    }

    fn passing(&self, strings: &Strings) -> BooleanBuffer {
        let Some(needle) = &self.needle else {
            return BooleanBuffer::collect_bool(strings.len(), |row| self.passes(strings.get(row)));
        };
        let mut matching = BooleanBufferBuilder::new(strings.len());
        matching.append_n(strings.len(), false);
        needle.find_rows(strings, &mut |row, hit| {
            let is_settled = self.is_only_needle && hit == Hit::Certain;
            if is_settled || self.matcher.matches(strings.get(row)) {
                matching.set_bit(row, true);
            }
        });
        let matching = matching.finish();
        if self.wanted { matching } else { !&matching }
    }
}

#[cfg(test)]
mod tests {
    use arrow_array::{StringArray, StringViewArray};
    use rand::prelude::*;
    use vortex_array::Context;

    use super::*;

    /// The Kelvin sign is a capital `k` of three bytes, and a view's length and padding look like the last two.
    const LETTERS: [char; 8] = ['a', 'A', 'k', '\u{212A}', 'é', 'É', '\0', '\u{2}'];

    fn obviously_matches(symbols: &[Symbol], text: &[char], case: Case) -> bool {
        let Some((symbol, rest)) = symbols.split_first() else {
            return text.is_empty();
        };
        let rest_matches_from = |start: usize| obviously_matches(rest, &text[start..], case);
        match (symbol, text.first()) {
            (Symbol::AnyText, _) => (0..=text.len()).any(rest_matches_from),
            (_, None) => false,
            (Symbol::AnyLetter, _) => rest_matches_from(1),
            (Symbol::Letter(wanted), Some(letter)) => {
                let is_same = match case {
                    Case::Sensitive => wanted == letter,
                    Case::Insensitive => wanted.to_lowercase().eq(letter.to_lowercase()),
                };
                is_same && rest_matches_from(1)
            }
        }
    }

    fn random_text(rng: &mut StdRng, longest: usize, letters: &[char]) -> String {
        let len = rng.random_range(0..=longest);
        (0..len).map(|_| letters.choose(rng).unwrap()).collect()
    }

    /// The same rows end to end, as views in order, and as views out of order.
    fn layouts(rng: &mut StdRng) -> [Strings; 3] {
        let rows: Vec<_> = (0..80).map(|_| random_text(rng, 14, &LETTERS)).collect();
        let packed = StringArray::from(rows.clone()).slice(3, 70);
        let in_order = StringViewArray::from(rows);
        let mut views = in_order.views().to_vec();
        views.shuffle(rng);
        let shuffled = StringViewArray::new(views.into(), in_order.data_buffers().to_vec(), None);
        let arrays: [&dyn arrow_array::Array; 3] = [&packed, &in_order, &shuffled];
        arrays.map(|array| Strings::from_arrow(array, &mut Context::default()).unwrap())
    }

    #[test]
    fn a_search_through_many_rows_finds_those_that_match() {
        let mut rng = StdRng::seed_from_u64(1);
        let layouts = layouts(&mut rng);
        let symbols = [&LETTERS[..], &['%', '%', '_']].concat();
        for round in 0..600 {
            let mut text = random_text(&mut rng, 4, &symbols);
            if round % 3 > 0 {
                text = format!("%{text}%");
            }
            let case = *[Case::Sensitive, Case::Insensitive]
                .choose(&mut rng)
                .unwrap();
            let wanted = rng.random();
            let parsed = LikeOptions::with_backslash(case).parse(&text);
            let Check::Pattern(pattern) = parsed.check(wanted).unwrap() else {
                continue;
            };
            for strings in &layouts {
                for (row, passes) in pattern.passing(strings).iter().enumerate() {
                    let value = str::from_utf8(strings.get(row)).unwrap();
                    let letters: Vec<_> = value.chars().collect();
                    let expected = obviously_matches(&parsed.symbols, &letters, case) == wanted;
                    assert_eq!(passes, expected, "{value:?} and {text:?}, {case:?}");
                    assert_eq!(pattern.passes(value.as_bytes()), expected);
                }
            }
        }
    }
}
