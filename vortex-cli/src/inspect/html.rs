//! The report as one page without scripts. The template escapes all that comes from the file.

use anyhow::Result;
use indicatif::{DecimalBytes, HumanCount};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use vortex_file::array::expr::Bounds;
use vortex_file::array::{DType, Value};
use vortex_file::{File, ZONE_ROWS};

use super::text::HEADINGS;
use super::{Report, label, shown};

/// A page shows this many zones of a column, evenly spread.
const MOST_ZONES: usize = 256;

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

fn colour(index: usize) -> String {
    format!("hsl({} 60% 52%)", (210 + index * 137) % 360)
}

/// A number that sorts as the value does.
fn height(value: &Value) -> Option<f64> {
    match value {
        Value::F16(value) => Some(value.to_f64()),
        Value::F32(value) => Some((*value).into()),
        Value::F64(value) => Some(*value),
        Value::Bytes(bytes) => Some(
            bytes
                .iter()
                .take(6)
                .rev()
                .fold(0.0, |rest, &byte| (f64::from(byte) + rest) / 256.0),
        ),
        other => other.key()?.to_string().parse().ok(),
    }
    .filter(|height| height.is_finite())
}

fn zone_chart(zones: &[(usize, Bounds)], dtype: &DType, colour: &str) -> Markup {
    let span = |bounds: &Bounds| height(bounds.min.as_ref()?).zip(height(bounds.max.as_ref()?));
    let spans = zones.iter().filter_map(|(_, bounds)| span(bounds));
    let (low, high) = spans.fold((f64::INFINITY, f64::NEG_INFINITY), |all, own| {
        (all.0.min(own.0), all.1.max(own.1))
    });
    let down = |height: f64| {
        if high > low {
            94.0 * (high - height) / (high - low)
        } else {
            47.0
        }
    };
    let text = |value: &Option<Value>| shown(value.as_ref(), dtype).unwrap_or_default();
    html! {
        @if low <= high {
            svg.zones viewBox={ "0 0 " (zones.len()) " 100" } preserveAspectRatio="none" fill=(colour) {
                @for (at, (row, bounds)) in zones.iter().enumerate() {
                    @if let Some((min, max)) = span(bounds) {
                        rect x=(at) width="0.9" y=(down(max).round()) height=((down(min) - down(max)).round() + 6.0) {
                            title { "from row " (HumanCount(*row as u64)) ": " (text(&bounds.min)) " to " (text(&bounds.max)) }
                        }
                    }
                }
            }
        }
    }
}

pub fn page(report: &Report, file: &File) -> Result<Markup> {
    let (mut charts, step) = (
        Vec::new(),
        file.rows().div_ceil(ZONE_ROWS * MOST_ZONES).max(1) * ZONE_ROWS,
    );
    for (index, field) in file.dtype().fields().unwrap_or_default().iter().enumerate() {
        let zones = (0..file.rows())
            .step_by(step)
            .map(|row| Ok((row, file.zones(index, row..row + 1)?.remove(0))));
        charts.push(zone_chart(
            &zones.collect::<Result<Vec<_>>>()?,
            &field.dtype,
            &colour(index),
        ));
    }
    let columns = || report.columns.iter().enumerate();
    let largest = report
        .columns
        .iter()
        .map(|column| column.bytes)
        .max()
        .unwrap_or(0)
        .max(1);
    let share = |bytes: u64, of: u64| 1000.0 * bytes as f64 / of as f64;
    let bar = |bytes: u64, index: usize| {
        html! { svg.share viewBox="0 0 1000 1" preserveAspectRatio="none" { rect width=(share(bytes, largest)) height="1" fill=(colour(index)) {} } }
    };
    Ok(html! {
        (DOCTYPE)
        html lang="en" {
            meta charset="utf-8";
            meta name="viewport" content="width=device-width";
            meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
            title { (report.name) }
            style { (PreEscaped(STYLE)) }
            h1 { (report.name) }
            p { (report.headline()) }
            h2 { "The file from its first byte to its last" }
            svg.map viewBox="0 0 1000 1" preserveAspectRatio="none" {
                @for (index, column) in columns() {
                    @for segment in &column.segments {
                        @let len = segment.bytes.end - segment.bytes.start;
                        rect x=(share(segment.bytes.start, report.bytes)) width=(share(len, report.bytes)) height="1" fill=(colour(index)) {
                            title { (column.name) ", " (DecimalBytes(len)) ": " (label(segment)) }
                        }
                    }
                }
            }
            p { "Each colour is a column. Grey is zone maps, checksums and the footer. Point at a part to see what it is." }
            h2 { "Columns" }
            div.scroll { table {
                tr { @for (at, heading) in HEADINGS.iter().enumerate() { th.number[(2..5).contains(&at)] { (heading) } } th { "share" } th { "range of each zone" } }
                @for (index, column) in columns() {
                    tr {
                        @for (at, cell) in column.cells().iter().enumerate() { td.number[(2..5).contains(&at)] title=(cell) { (cell) } }
                        td { (bar(column.bytes, index)) }
                        td { (charts[index]) }
                    }
                }
            } }
            h2 { "Encodings" }
            table {
                @for (index, column) in columns() {
                    @for (cascade, bytes) in &column.encodings {
                        tr { td { (column.name) } td.number { (DecimalBytes(*bytes)) } td { (bar(*bytes, index)) } td.cascade { (cascade) } }
                    }
                }
            }
            @if !(report.metadata.is_empty() && report.schema_metadata.is_empty()) {
                h2 { "Metadata" }
                table { @for (key, value) in report.metadata.iter().chain(&report.schema_metadata) { tr { td { (key) } td.cascade { (value) } } } }
            }
        }
    })
}
