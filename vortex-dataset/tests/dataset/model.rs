//! A random table, cut into files that drift apart, answers as the table in memory does.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use arrow_schema::DataType;
use arrow_select::concat::concat_batches;
use rand::prelude::*;
use vortex_dataset::DatasetOptions;
use vortex_file::{OpenOptions, WriteOptions};
use vortex_testkit::{Mode, batch, for_seeds, random_batch, scans_agree_with_arrow, session};

/// The same values in another type that merges back to this one, if there is such a type.
fn narrowed(values: &ArrayRef) -> Option<ArrayRef> {
    let narrower = match values.data_type() {
        DataType::Int64 => DataType::Int32,
        DataType::Int32 | DataType::UInt32 => DataType::UInt16,
        DataType::LargeUtf8 => DataType::Utf8View,
        DataType::Utf8 => DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into()),
        _ => return None,
    };
    let cast = arrow_cast::cast(values, &narrower).ok()?;
    (cast.logical_null_count() == values.logical_null_count()).then_some(cast)
}

#[test]
fn scans_agree_with_the_table_in_memory() {
    for_seeds(60, |rng| {
        let mut mode = Mode::random(rng);
        mode.threads = *[1, 2, 8].choose(rng).unwrap();
        mode.tuning.shortcuts = rng.random_ratio(5, 6);
        let nesting = rng.random_range(0..2);
        let source = random_batch(rng, nesting);
        let names: Vec<_> = source
            .schema_ref()
            .fields()
            .iter()
            .map(|own| own.name())
            .collect();

        // The first file has all the rows and columns as they are, and so sets the schema.
        let folder = tempfile::tempdir().unwrap();
        let mut expected: Vec<RecordBatch> = Vec::new();
        for number in 0..rng.random_range(1..6) {
            let start = rng.random_range(0..=source.num_rows());
            let rows = match number {
                0 => source.clone(),
                _ => source.slice(start, rng.random_range(0..=source.num_rows() - start) / 4),
            };
            let mut stored = Vec::new();
            let mut seen = Vec::new();
            for (name, values) in names.iter().zip(rows.columns()) {
                let has_values = source[name].logical_null_count() < source.num_rows();
                let drift = if number > 0 && has_values {
                    rng.random_range(0..4)
                } else {
                    3
                };
                let mut values = values.clone();
                match drift {
                    0 => values = arrow_array::new_null_array(values.data_type(), values.len()),
                    1 => stored.push((name.as_str(), narrowed(&values).unwrap_or(values.clone()))),
                    _ => stored.push((name.as_str(), values.clone())),
                }
                seen.push((name.as_str(), values));
            }
            let first_id: usize = expected.iter().map(RecordBatch::num_rows).sum();
            let ids = Int64Array::from_iter_values(
                (0..rows.num_rows()).map(|row| (first_id + row) as i64),
            );
            stored.push(("id", Arc::new(ids)));
            seen.extend(stored.last().cloned());
            seen.push((
                "part",
                Arc::new(Int64Array::from(vec![number / 2; rows.num_rows()])),
            ));
            if number > 0 {
                stored.shuffle(rng);
            }

            let path = folder
                .path()
                .join(format!("part={}/{number}.vortex", number / 2));
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            let stored = batch(stored);
            let options = WriteOptions {
                sizes: mode.sizes,
                ..WriteOptions::default()
            };
            let mut writer = options.create(path, stored.schema()).unwrap();
            writer.write(&stored).unwrap();
            writer.finish().unwrap();
            expected.push(batch(seen));
        }

        let expected = concat_batches(&expected[0].schema(), &expected).unwrap();
        let options = DatasetOptions {
            opening: OpenOptions {
                session: session(),
                ..OpenOptions::default()
            },
            schema: rng.random_ratio(1, 3).then(|| expected.schema()),
        };
        let dataset = options.open([folder.path()]).unwrap();
        assert_eq!(dataset.rows().unwrap(), expected.num_rows());
        scans_agree_with_arrow(rng, &dataset.scan(), &expected, &mode);
    });
}
