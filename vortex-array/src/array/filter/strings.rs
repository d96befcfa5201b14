//! Tests on decoded strings.

use arrow_buffer::BooleanBuffer;
use bytes::Bytes;
use foldhash::HashSet;

use super::intervals::IntervalSet;
use crate::strings::Strings;

/// The edges of a set of strings, in the form that is quickest to search.
#[derive(Debug)]
pub(super) enum StringSearch {
    /// The set holds or lacks just this string. The lengths settle most rows.
    One(Bytes),
    /// It holds or lacks just these, as an IN list or a lookup does.
    Listed(HashSet<Bytes>),
    /// It takes a binary search.
    Intervals,
}

/// Whether these two edges enclose only the first. No string lies between one and itself with a zero byte appended.
fn is_one_string([start, end]: &[Bytes; 2]) -> bool {
    end.split_last() == Some((&0, start))
}

impl StringSearch {
    pub fn of(set: &IntervalSet<Bytes>) -> Self {
        let (pairs, unpaired) = set.edges().as_chunks::<2>();
        if !unpaired.is_empty() || !pairs.iter().all(is_one_string) {
            return Self::Intervals;
        }
        match pairs {
            [[only, _]] => Self::One(only.clone()),
            _ => Self::Listed(pairs.iter().map(|[string, _]| string.clone()).collect()),
        }
    }

    /// Whether each of `strings` is in `set`, for which this search was made.
    pub fn passing(&self, set: &IntervalSet<Bytes>, strings: &Strings) -> BooleanBuffer {
        let len = strings.len();
        let is_complement = set.starts_inside();
        match self {
            Self::One(only) => {
                BooleanBuffer::collect_bool(len, |row| (strings.get(row) == only) != is_complement)
            }
            Self::Listed(listed) => BooleanBuffer::collect_bool(len, |row| {
                listed.contains(strings.get(row)) != is_complement
            }),
            Self::Intervals => {
                BooleanBuffer::collect_bool(len, |row| set.contains(strings.get(row)))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;
    use crate::context::Context;

    #[test]
    fn every_search_agrees_with_its_set() {
        let words: [&[u8]; _] = [
            b"",
            b"\0",
            b"a",
            b"a\0",
            b"a\0\0",
            b"ab",
            b"b",
            b"past the view's end",
        ];
        let mut offsets = vec![0];
        for word in words {
            offsets.push(offsets[offsets.len() - 1] + word.len() as i32);
        }
        let cx = &mut Context::default();
        let strings =
            Strings::packed(offsets.into(), words.concat().into(), true, None, cx).unwrap();

        let mut rng = StdRng::seed_from_u64(1);
        for round in 0..200 {
            let only = |word: &&'static [u8]| Bytes::from(*word)..[word, &[0][..]].concat().into();
            let ranges = words
                .choose_multiple(&mut rng, round % 5)
                .map(only)
                .collect();
            let set = IntervalSet::from_ranges(ranges);
            for set in [set.clone().complement(), set] {
                let passing = StringSearch::of(&set).passing(&set, &strings);
                assert!(
                    passing.iter().eq(words.map(|word| set.contains(word))),
                    "{set:?}"
                );
            }
        }
    }
}
