//! The result of `EXPLAIN`, as it is shown.

use std::sync::Arc;

use anyhow::Result;
use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch, StringArray};
use vortex_file::without_secrets;

/// `plans`, which has a kind and a text in each row, without secrets: the plan of a `COPY` repeats its target.
///
/// A table shows one line for each row, so `by_lines` gives each line of a text a row of its own.
pub fn shown(plans: &RecordBatch, by_lines: bool) -> Result<RecordBatch> {
    let [kinds, texts] = [0, 1].map(|column| plans.column(column).as_string::<i32>());
    let mut shown_kinds = Vec::new();
    let mut shown_texts = Vec::new();
    for (kind, text) in kinds.iter().flatten().zip(texts.iter().flatten()) {
        let text = without_secrets(text);
        shown_kinds.push(kind.to_owned());
        if by_lines {
            shown_texts.extend(text.trim_end().split('\n').map(String::from));
            shown_kinds.resize(shown_texts.len(), String::new());
        } else {
            shown_texts.push(text.to_string());
        }
    }
    let column = |texts| Arc::new(StringArray::from(texts)) as ArrayRef;
    let columns = vec![column(shown_kinds), column(shown_texts)];
    Ok(RecordBatch::try_new(plans.schema(), columns)?)
}
