//! LIKE patterns, as the cheapest test that means the same.

use std::ops::Range;

use arrow_buffer::BooleanBuffer;
use bytes::Bytes;
use memchr::memmem::Finder;
use regex::bytes::{Regex, RegexBuilder};
use vortex_array::filter::{Check, IntervalSet, Pattern};
use vortex_array::{Context, Strings};
use vortex_buffer::{Result, error};
use vortex_codec::views::INLINE;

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
            return symbols.saturating_add(REGEX_BYTES);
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
        Ok(Check::Pattern(Box::new(LikePattern { matcher, wanted })))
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
        let mut source = String::from("^");
        for symbol in &self.symbols {
            match symbol {
                Symbol::Letter(letter) => source += &regex::escape(letter.encode_utf8(&mut [0; 4])),
                Symbol::AnyLetter => source += ".",
                // Any bytes, which is cheaper than any letters and means the same between whole letters.
                Symbol::AnyText => source += "(?-u:.)*",
            }
        }
        source += "$";
        let regex = RegexBuilder::new(&source)
            .dot_matches_new_line(true)
            .case_insensitive(self.case == Case::Insensitive)
            .build();
        let len = self.symbols.len();
        regex.map_err(|_| error!(Limit, "a LIKE pattern of {len} characters is too long"))
    }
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
    // The first string past them all has the last byte that can be raised, raised.
    if let Some(last) = prefix.iter().rposition(|&byte| byte < u8::MAX) {
        let mut past = prefix[..=last].to_vec();
        past[last] += 1;
        edges.push(past.into());
    }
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

    /// The longest text that a match must have somewhere inside.
    fn longest_inner(&self) -> Option<&Finder<'static>> {
        match self {
            Self::Stretches { inner, .. } => inner.iter().max_by_key(|text| text.needle().len()),
            Self::Regex(_) => None,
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
    wanted: bool,
}

impl Pattern for LikePattern {
    fn passes(&self, value: &[u8]) -> bool {
        self.matcher.matches(value) == self.wanted
    }

    /// One search through all rows is much faster than one in each, and rules out the rows without a hit.
    fn passing(&self, strings: &Strings) -> BooleanBuffer {
        let Some(needed) = self.matcher.longest_inner() else {
            return self.passing_among(strings, |_| true);
        };
        if let Some((offsets, bytes)) = strings.as_packed() {
            let bytes = &bytes[..offsets[strings.len()] as usize];
            let mut search = Search::new(needed, bytes, offsets[0] as usize);
            return self
                .passing_among(strings, |row| search.hits_before(offsets[row + 1] as usize));
        }
        let Ok((views, _)) = strings.views(&mut Context::default()) else {
            return self.passing_among(strings, |_| true);
        };
        // Short strings lie inside their views, which start with the length. The others are searched one by one.
        let mut search = Search::new(needed, views.inner(), 0);
        self.passing_among(strings, |row| {
            let is_long = views[row] as u32 as usize > INLINE;
            search.hits_before((row + 1) * size_of::<u128>()) || is_long
        })
    }
}

impl LikePattern {
    /// `may_match` is asked about each row in turn.
    fn passing_among(
        &self,
        strings: &Strings,
        mut may_match: impl FnMut(usize) -> bool,
    ) -> BooleanBuffer {
        BooleanBuffer::collect_bool(strings.len(), |row| {
            if may_match(row) {
                self.passes(strings.get(row))
            } else {
                !self.wanted
            }
        })
    }
}

/// A search that moves through the bytes of many rows.
struct Search<'a> {
    needed: &'a Finder<'a>,
    bytes: &'a [u8],
    next_hit: usize,
}

impl<'a> Search<'a> {
    fn new(needed: &'a Finder<'a>, bytes: &'a [u8], start: usize) -> Self {
        let mut search = Self {
            needed,
            bytes,
            next_hit: 0,
        };
        search.move_to(start);
        search
    }

    fn move_to(&mut self, start: usize) {
        self.next_hit = match self.needed.find(&self.bytes[start..]) {
            Some(distance) => start + distance,
            None => usize::MAX,
        };
    }

    /// Whether a hit starts in the next row, which ends here.
    #[inline]
    fn hits_before(&mut self, row_end: usize) -> bool {
        let hits = self.next_hit < row_end;
        if hits {
            self.move_to(row_end);
        }
        hits
    }
}
