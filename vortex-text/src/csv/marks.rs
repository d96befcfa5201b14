//! Keeps one input's decimal mark from being forced on another. `1.234` may be about one in this file, and over a
//! thousand in the next.

use std::sync::Arc;

use indexmap::IndexMap;

use crate::column::ColumnParser;
use crate::error::{Result, bail};
use crate::numbers::DecimalMark;
use crate::options::ReadOptions;
use crate::survey::{self, Locale, Survey};

/// What some rows of one input have shown.
#[derive(Clone)]
pub struct InputSurveys {
    pub position: usize,
    pub delimiter: u8,
    pub columns: IndexMap<Arc<str>, Survey>,
}

/// A column, and the mark that one input alone has there, if it is certain of one.
type Claim = (Arc<str>, Option<u8>);

/// The numbers that read two ways, in a table of several inputs.
#[derive(Clone, Default)]
pub struct MarksByInput {
    /// The first value that makes each claim, in the inputs that have ended.
    claims: IndexMap<Claim, String>,
    current: Option<InputSurveys>,
}

impl InputSurveys {
    fn claims(&self) -> impl Iterator<Item = (Claim, String)> {
        let locale = Locale {
            proven_mark: survey::decimal_mark(self.columns.values()),
            delimiter: Some(self.delimiter),
        };
        self.columns.iter().filter_map(move |(name, survey)| {
            let value = survey.two_way_number(name)?;
            let mark = survey.mark(name, locale, &ReadOptions::default());
            let mark = mark.ok().flatten().map(DecimalMark::byte);
            Some(((name.clone(), mark), value))
        })
    }
}

impl MarksByInput {
    pub fn of_block(surveys: InputSurveys) -> Self {
        Self {
            claims: IndexMap::new(),
            current: Some(surveys),
        }
    }

    /// Takes in the next block.
    pub fn merge(&mut self, later: Self) {
        let Some(later) = later.current else {
            return;
        };
        match &mut self.current {
            Some(current) if current.position == later.position => {
                for (name, survey) in later.columns {
                    current.columns.entry(name).or_default().merge(survey);
                }
            }
            current => {
                if let Some(ended) = current.replace(later) {
                    for (claim, value) in ended.claims() {
                        self.claims.entry(claim).or_insert(value);
                    }
                }
            }
        }
    }

    /// Fails if `parsers` would read a number otherwise than its own input says. An input that does not say follows
    /// the others only if they `are_alike`, as parts of one export are.
    pub fn check(&self, parsers: &IndexMap<Arc<str>, ColumnParser>, are_alike: bool) -> Result<()> {
        let current = self.current.iter().flat_map(InputSurveys::claims);
        for ((name, mark), value) in self.claims.clone().into_iter().chain(current) {
            if let Some(parser) = parsers.get(&name)
                && parser.data_type.is_numeric()
                && !mark.map_or(are_alike, |mark| mark == parser.mark.byte())
            {
                bail!(
                    "{value} may have another decimal mark than the other files; \
                     read them apart, or use --decimal point or --decimal comma"
                );
            }
        }
        Ok(())
    }
}
