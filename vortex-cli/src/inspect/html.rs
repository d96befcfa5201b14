//! One file's summary as a page without scripts. The template escapes all that comes from the file.

use anyhow::Result;
use indicatif::{DecimalBytes, HumanCount};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use vortex_file::array::Value;
use vortex_file::expr::Bounds;
use vortex_file::{ColumnSummary, File, ZONE_ROWS};

use super::summary::{HEADINGS, NUMBER_HEADINGS, Summary};

/// A page shows this many zones of a column, evenly spread.
const MOST_ZONES: usize = 256;
/// Bars are drawn in a box this wide, and zones in one this high.
const BAR_BOX: &str = "0 0 1000 1";
const BAR_WIDTH: f64 = 1000.0;
const CHART_HEIGHT: f64 = 100.0;
/// A zone of one value is still seen.
const LEAST_ZONE_HEIGHT: f64 = 6.0;
/// A double has room for about this many bytes of a string.
const BYTES_IN_A_LEVEL: usize = 6;

const STYLE: &str = "
:root { color-scheme: light dark; font: 14px/1.45 system-ui, sans-serif }
body { max-width: 1200px; margin: 2em auto; padding: 0 1em }
h1 { font-size: 1.4em; overflow-wrap: anywhere } h2 { font-size: 1.1em; margin-top: 2em }
table { border-collapse: collapse; width: 100% }
th, td { padding: .3em .6em; text-align: left; border-bottom: 1px solid #8883; white-space: nowrap }
td { max-width: 14em; overflow: hidden; text-overflow: ellipsis }
.number { text-align: right; font-variant-numeric: tabular-nums }
.cascade { max-width: none; white-space: normal; font-family: monospace; overflow-wrap: anywhere }
.scroll { overflow-x: auto } svg { display: block; background: #8882 }
svg.map { width: 100%; height: 48px } svg.zones { width: 160px; height: 28px } svg.share { width: 140px; height: 14px }
rect:hover { opacity: .6 }";

/// Steps of the golden angle keep neighbours apart, however many there are.
fn colour(column: usize) -> String {
    const BLUE: usize = 210;
    const GOLDEN_ANGLE: usize = 137;
    format!("hsl({} 60% 52%)", (BLUE + column * GOLDEN_ANGLE) % 360)
}

/// A number that sorts as the value does.
fn level(value: &Value) -> Option<f64> {
    let level = match value {
        Value::F16(value) => value.to_f64(),
        Value::F32(value) => (*value).into(),
        Value::F64(value) => *value,
        // The first bytes are the digits of a fraction.
        Value::Bytes(bytes) => {
            let digits = bytes.iter().take(BYTES_IN_A_LEVEL).rev();
            digits.fold(0.0, |rest, &byte| (f64::from(byte) + rest) / 256.0)
        }
        other => other.key()?.to_string().parse().ok()?,
    };
    level.is_finite().then_some(level)
}

/// A zone that can be drawn.
struct ZoneBar {
    position: usize,
    low: f64,
    high: f64,
    title: String,
}

impl ZoneBar {
    fn new(position: usize, row: usize, bounds: &Bounds, column: &ColumnSummary) -> Option<Self> {
        let text = |value: &Option<Value>| column.text_of(value.as_ref()).unwrap_or_default();
        let row = HumanCount(row as u64);
        Some(Self {
            position,
            low: level(bounds.min.as_ref()?)?,
            high: level(bounds.max.as_ref()?)?,
            title: format!(
                "from row {row}: {} to {}",
                text(&bounds.min),
                text(&bounds.max)
            ),
        })
    }
}

fn zone_chart(file: &File, column: usize, summary: &ColumnSummary) -> Result<Markup> {
    let step = file.rows().div_ceil(ZONE_ROWS * MOST_ZONES).max(1) * ZONE_ROWS;
    let mut bars = Vec::new();
    for (position, row) in (0..file.rows()).step_by(step).enumerate() {
        let bounds = file.zones(column, row..row + 1)?.remove(0);
        bars.extend(ZoneBar::new(position, row, &bounds, summary));
    }
    let lowest = bars.iter().map(|bar| bar.low).fold(f64::INFINITY, f64::min);
    let highest = bars
        .iter()
        .map(|bar| bar.high)
        .fold(f64::NEG_INFINITY, f64::max);
    let from_top = |level: f64| {
        let share = if highest > lowest {
            (highest - level) / (highest - lowest)
        } else {
            0.5
        };
        (share * (CHART_HEIGHT - LEAST_ZONE_HEIGHT)).round()
    };
    let view = format!("0 0 {} {CHART_HEIGHT}", file.rows().div_ceil(step));
    Ok(html! {
        @if !bars.is_empty() {
            svg.zones viewBox=(view) preserveAspectRatio="none" fill=(colour(column)) {
                @for bar in &bars {
                    @let top = from_top(bar.high);
                    @let height = from_top(bar.low) - top + LEAST_ZONE_HEIGHT;
                    rect x=(bar.position) width="0.9" y=(top) height=(height) {
                        title { (bar.title) }
                    }
                }
            }
        }
    })
}

fn width(bytes: u64, of: u64) -> f64 {
    BAR_WIDTH * bytes as f64 / of.max(1) as f64
}

/// A bar for `bytes` of a column, which the largest column would fill.
fn share_bar(summary: &Summary, column: usize, bytes: u64) -> Markup {
    let largest = summary.columns.iter().map(|own| own.bytes).max();
    html! {
        svg.share viewBox=(BAR_BOX) preserveAspectRatio="none" {
            rect width=(width(bytes, largest.unwrap_or(0))) height="1" fill=(colour(column)) {}
        }
    }
}

fn byte_map(summary: &Summary, file: &File) -> Result<Markup> {
    Ok(html! {
        svg.map viewBox=(BAR_BOX) preserveAspectRatio="none" {
            @for (index, column) in summary.columns.iter().enumerate() {
                @for segment in file.segments(index)? {
                    @let len = segment.bytes.end - segment.bytes.start;
                    @let left = width(segment.bytes.start, summary.bytes);
                    rect x=(left) width=(width(len, summary.bytes)) height="1" fill=(colour(index)) {
                        title { (column.name) ", " (DecimalBytes(len)) ": " (segment.label()) }
                    }
                }
            }
        }
    })
}

fn column_table(summary: &Summary, file: &File) -> Result<Markup> {
    Ok(html! {
        table {
            tr {
                @for (at, heading) in HEADINGS.iter().enumerate() {
                    th.number[NUMBER_HEADINGS.contains(&at)] { (heading) }
                }
                th { "share" }
                th { "range of each zone" }
            }
            @for (index, column) in summary.columns.iter().enumerate() {
                tr {
                    @for (at, cell) in column.cells().iter().enumerate() {
                        td.number[NUMBER_HEADINGS.contains(&at)] title=(cell) { (cell) }
                    }
                    td { (share_bar(summary, index, column.bytes)) }
                    td { (zone_chart(file, index, &column.summary)?) }
                }
            }
        }
    })
}

fn encoding_table(summary: &Summary) -> Markup {
    html! {
        table {
            @for (index, column) in summary.columns.iter().enumerate() {
                @for (cascade, &bytes) in &column.encodings {
                    tr {
                        td { (column.name) }
                        td.number { (DecimalBytes(bytes)) }
                        td { (share_bar(summary, index, bytes)) }
                        td.cascade { (cascade) }
                    }
                }
            }
        }
    }
}

/// `summary` is that of `file`.
pub fn page(summary: &Summary, file: &File) -> Result<Markup> {
    Ok(html! {
        (DOCTYPE)
        html lang="en" {
            meta charset="utf-8";
            meta name="viewport" content="width=device-width";
            meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
            title { (summary.name) }
            style { (PreEscaped(STYLE)) }
            h1 { (summary.name) }
            p { (summary.headline()) }
            h2 { "The file from its first byte to its last" }
            (byte_map(summary, file)?)
            p {
                "Each colour is a column. Grey is indexes, zone maps, checksums and the footer. "
                "Point at a part to see what it is."
            }
            h2 { "Columns" }
            div.scroll { (column_table(summary, file)?) }
            @let indexes = summary.indexes();
            @if !indexes.is_empty() {
                h2 { "Indexes" }
                table {
                    @for (name, description) in indexes {
                        tr { td { (name) } td.cascade { (description) } }
                    }
                }
            }
            h2 { "Encodings" }
            (encoding_table(summary))
            @if summary.all_metadata().next().is_some() {
                h2 { "Metadata" }
                table {
                    @for (key, value) in summary.all_metadata() {
                        tr { td { (key) } td.cascade { (value) } }
                    }
                }
            }
        }
    })
}
