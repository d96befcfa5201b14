//! One column of one block. Each value is surveyed and, given a parser, parsed in the same step.

use std::sync::Arc;

use arrow_array::{ArrayRef, StringArray};
use arrow_buffer::{BooleanBufferBuilder, NullBuffer, OffsetBuffer, i256};
use arrow_schema::{DataType, TimeUnit};

use crate::blocks::{BLOCK_BYTES, Origin};
use crate::column::{Cell, ColumnParser, is_missing, is_null_word};
use crate::dates;
use crate::error::{Error, Result};
use crate::options::ReadOptions;
use crate::shortcut::{FloatShape, Shortcut};
use crate::survey::{ANY, Readings, Survey};
use crate::window::Window;

/// The most room that is taken for a column's strings on the strength of the first few.
const MOST_FORESEEN_BYTES: usize = BLOCK_BYTES;

pub struct ColumnBuilder<'a> {
    /// `None` if the column is only surveyed.
    parser: Option<&'a ColumnParser>,
    options: &'a ReadOptions,
    survey: Survey,
    shortcut: Shortcut,
    /// The readings that a value must be allowed for the shortcut to take it.
    shortcut_readings: Readings,
    values: Values,
    length: usize,
    null_rows: Vec<u32>,
    /// The first value that did not fit. No more are kept after it.
    misfit: Option<Error>,
}

enum Values {
    Unwanted,
    Text(Strings),
    /// See [`ColumnParser::word`].
    Words(Vec<i64>),
    Decimals(Vec<i256>),
}

/// Strings end to end, and where each starts. A block is too short to overflow the offsets.
struct Strings {
    text: String,
    offsets: Vec<i32>,
}

impl Strings {
    fn with_capacity(capacity: usize) -> Self {
        let mut offsets = Vec::with_capacity(capacity + 1);
        offsets.push(0);
        Self {
            text: String::new(),
            offsets,
        }
    }

    #[inline(always)]
    fn push(&mut self, text: &str) {
        if text.len() > self.text.capacity() - self.text.len() {
            self.grow(text.len());
        }
        self.text.push_str(text);
        self.offsets.push(self.text.len() as i32);
    }

    /// Once some strings have shown their size, takes room for all that are expected, and an eighth more.
    #[cold]
    fn grow(&mut self, needed: usize) {
        const TELLING_STRINGS: usize = 32;
        let count = self.offsets.len();
        let mut foreseen = 0;
        if count > TELLING_STRINGS {
            let rest = self
                .text
                .len()
                .saturating_mul(self.offsets.capacity() - count)
                / count;
            foreseen = (rest + rest / 8).min(MOST_FORESEEN_BYTES);
        }
        self.text.reserve(needed.max(foreseen));
    }

    #[allow(unsafe_code)]
    fn finish(self, nulls: Option<NullBuffer>) -> StringArray {
        let length = self.offsets.len() - 1;
        assert!(nulls.as_ref().is_none_or(|nulls| nulls.len() == length));
        assert!(i32::try_from(self.text.len()).is_ok());
        let offsets = OffsetBuffer::new(self.offsets.into());
        // SAFETY: each offset is a length that the `String` has had, so whole characters lie between any two.
        unsafe { StringArray::new_unchecked(offsets, self.text.into_bytes().into(), nulls) }
    }
}

impl<'a> ColumnBuilder<'a> {
    pub fn new(
        parser: Option<&'a ColumnParser>,
        options: &'a ReadOptions,
        capacity: usize,
    ) -> Self {
        let values = match parser.map(|parser| &parser.data_type) {
            None => Values::Unwanted,
            Some(text) if text.is_string() => Values::Text(Strings::with_capacity(capacity)),
            Some(decimal) if decimal.is_decimal() => Values::Decimals(Vec::with_capacity(capacity)),
            Some(_) => Values::Words(Vec::with_capacity(capacity)),
        };
        Self {
            parser,
            options,
            survey: Survey::default(),
            shortcut: Shortcut::None,
            shortcut_readings: ANY,
            values,
            length: 0,
            null_rows: Vec::new(),
            misfit: None,
        }
    }

    pub fn len(&self) -> usize {
        self.length
    }

    /// Whether more values would make no difference, as in a column that is only surveyed and is plainly text.
    pub fn is_satisfied(&self) -> bool {
        self.parser.is_none() && self.shortcut == Shortcut::Text
    }

    /// Whether [`Self::push_familiar`] is worth a try.
    pub fn has_parsing_shortcut(&self) -> bool {
        !matches!(self.shortcut, Shortcut::None | Shortcut::Text)
    }

    /// Takes in a value that may have the readings `allowed`.
    #[inline(always)]
    pub fn push(&mut self, cell: Cell, allowed: Readings) {
        if is_null_word(cell.text, &self.options.nulls) {
            return self.push_null();
        }
        if let Shortcut::Text = self.shortcut {
            if let Values::Text(strings) = &mut self.values {
                strings.push(cell.text);
            }
        } else if self.shortcut_readings & !allowed == 0
            && let Some(word) = self.shortcut.read(Window::of(cell.text.as_bytes()))
        {
            self.survey.count_fitting(1);
            match &mut self.values {
                Values::Words(words) => words.push(word),
                Values::Unwanted => {}
                Values::Text(_) | Values::Decimals(_) => self.store(cell),
            }
        } else {
            self.push_unfamiliar(cell, allowed);
        }
        self.length += 1;
    }

    /// Takes in values for as long as the shortcut accepts them, and counts those. Each may have any reading, and an
    /// empty one is null. This is [`Self::push`] with all of its decisions made once.
    #[inline]
    pub fn push_familiar<'v>(&mut self, values: impl Iterator<Item = Window<'v>>) -> usize {
        // Each arm gets a loop of its own, in which the kind of shortcut is known.
        match self.shortcut {
            _ if !self.options.nulls.is_empty() => 0,
            Shortcut::Integer { limit } => {
                self.push_words(values, |value| Shortcut::Integer { limit }.read(value))
            }
            Shortcut::Float(shape) => {
                self.push_words(values, |value| Shortcut::Float(shape).read(value))
            }
            Shortcut::None | Shortcut::Text => 0,
            shortcut => self.push_words(values, |value| shortcut.read(value)),
        }
    }

    #[inline(never)]
    fn push_words<'v>(
        &mut self,
        values: impl Iterator<Item = Window<'v>>,
        read: impl Fn(Window) -> Option<i64>,
    ) -> usize {
        let mut words = match &mut self.values {
            Values::Words(words) => Some(words),
            Values::Unwanted => None,
            Values::Text(_) | Values::Decimals(_) => return 0,
        };
        let nulls_before = self.null_rows.len();
        let mut count = 0;
        for value in values {
            let mut word = 0;
            if value.is_empty() {
                self.null_rows.push((self.length + count) as u32);
            } else if let Some(read) = read(value) {
                word = read;
            } else {
                break;
            }
            if let Some(words) = &mut words {
                words.push(word);
            }
            count += 1;
        }
        let nulls = self.null_rows.len() - nulls_before;
        self.survey.count_fitting(count - nulls);
        self.length += count;
        count
    }

    #[inline]
    pub fn push_null(&mut self) {
        self.store_null();
        self.length += 1;
    }

    /// For a column that is given a type other than text.
    pub fn survey_every_value(&mut self) {
        self.survey.never_give_up();
    }

    pub fn push_nulls(&mut self, count: usize) {
        for _ in 0..count {
            self.push_null();
        }
    }

    #[inline(never)]
    fn push_unfamiliar(&mut self, cell: Cell, allowed: Readings) {
        self.store(cell);
        if is_missing(cell.text) {
            return;
        }
        self.survey.observe(cell, allowed, self.options);
        self.shortcut = self.choose_shortcut();
        self.shortcut_readings = self.survey.open();
    }

    /// The survey's shortcut, provided that it gives the values that the parser would.
    fn choose_shortcut(&self) -> Shortcut {
        let shortcut = self.survey.shortcut(self.options);
        let parser = match (self.parser, &self.values) {
            (Some(parser), Values::Words(_) | Values::Decimals(_)) => parser,
            _ => return shortcut,
        };
        let is_iso = parser.date_format == dates::ISO;
        let agrees = match (shortcut, &parser.data_type) {
            (Shortcut::Text, _) => false,
            // Decimals are parsed apart from the shortcut, which then only checks them.
            (_, decimal) if decimal.is_decimal() => true,
            (Shortcut::Boolean, DataType::Boolean) => true,
            (Shortcut::Integer { .. }, DataType::Int64) => true,
            (Shortcut::Integer { .. }, DataType::Float64) => {
                return Shortcut::Float(FloatShape::WHOLE);
            }
            (Shortcut::Float(shape), DataType::Float64) => shape.mark == parser.mark.byte(),
            (Shortcut::Date, DataType::Date32) => is_iso,
            (
                Shortcut::Timestamp { has_zone },
                DataType::Timestamp(TimeUnit::Microsecond, zone),
            ) => is_iso && has_zone == zone.is_some(),
            _ => false,
        };
        if agrees { shortcut } else { Shortcut::None }
    }

    /// Parses a value in any spelling.
    fn store(&mut self, cell: Cell) {
        let Some(parser) = self.parser else {
            return;
        };
        let text = cell.text.trim_ascii();
        let stored = match &mut self.values {
            Values::Unwanted => return,
            Values::Text(strings) => return strings.push(cell.text),
            _ if is_missing(text) => return self.store_null(),
            Values::Words(words) => parser.word(text).map(|word| words.push(word)),
            Values::Decimals(decimals) => parser.decimal(text).map(|value| decimals.push(value)),
        };
        if stored.is_none() {
            self.misfit = Some(parser.misfit(Cell { text, ..cell }));
            self.values = Values::Unwanted;
        }
    }

    #[inline]
    fn store_null(&mut self) {
        match &mut self.values {
            Values::Unwanted => return,
            Values::Text(strings) => strings.push(""),
            Values::Words(words) => words.push(0),
            Values::Decimals(decimals) => decimals.push(i256::ZERO),
        }
        self.null_rows.push(self.length as u32);
    }

    fn nulls(&self) -> Option<NullBuffer> {
        if self.null_rows.is_empty() {
            return None;
        }
        let mut validity = BooleanBufferBuilder::new(self.length);
        validity.append_n(self.length, true);
        for &row in &self.null_rows {
            validity.set_bit(row as usize, false);
        }
        Some(validity.finish().into())
    }

    /// The survey of all the values and, if there is a parser, their array or the first that did not fit.
    pub fn finish(mut self, origin: &Origin) -> (Survey, Option<Result<ArrayRef>>) {
        self.survey.locate(origin);
        let Some(parser) = self.parser else {
            return (self.survey, None);
        };
        let nulls = self.nulls();
        let array = match self.values {
            Values::Unwanted => Err(self.misfit.expect("only a misfit drops the values")),
            Values::Text(strings) => parser.cast(Arc::new(strings.finish(nulls))),
            Values::Words(words) => parser.array_of_words(words, nulls),
            Values::Decimals(decimals) => Ok(parser.array_of_decimals(decimals, nulls)),
        };
        (self.survey, Some(array))
    }
}
