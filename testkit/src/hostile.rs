//! Any input at all gives valid values or an error.

use std::sync::LazyLock;

use arrow_array::{Array, RecordBatch};
use rand::SeedableRng;
use rand::rngs::StdRng;
use vortex_file::array::expr::Literal;
use vortex_file::array::{self, Context};
use vortex_file::{Expr, File, MemoryLimit, Scan, WriteOptions, column, ipc};

/// A few bytes can rightly stand for any number of rows, so only this many are looked at.
const MOST_ROWS: usize = 20_000;
const MOST_BYTES: usize = 64 << 20;

fn run(scan: Scan) -> Option<RecordBatch> {
    let batches = scan
        .threads(1)
        .budget(MemoryLimit::new(MOST_BYTES))
        .batches()
        .ok()?;
    let batches = batches.take(4).map_while(Result::ok).inspect(|batch| {
        batch
            .columns()
            .iter()
            .for_each(|column| column.to_data().validate_full().unwrap());
    });
    batches.last()
}

/// Scans, takes from and filters whatever these bytes are.
pub fn any_file(bytes: &[u8]) {
    let Ok(file) = File::from_bytes(bytes.to_vec()) else {
        return;
    };
    let (rows, cx) = (file.rows().min(MOST_ROWS), &mut Context::default());
    for (index, field) in file.dtype().fields().unwrap().iter().enumerate().take(8) {
        let scan = file
            .scan()
            .fields(vec![(vec![index], Default::default())])
            .range(0..rows);
        drop(file.zones(index, 0..rows));
        run(scan
            .clone()
            .take(&[file.rows().saturating_sub(1), 0, rows / 2]));
        run(scan.clone().filter(column(&field.name).is_null()));
        let Some(batch) = run(scan.clone()).filter(|_| !field.dtype.is_nested()) else {
            continue;
        };
        let value = array::Array::from_arrow(&batch.column(0).slice(0, 1), cx)
            .and_then(|it| Literal::try_from(it.scalar(0, cx)?));
        for literal in value.into_iter() {
            run(scan.clone().filter(column(&field.name).eq(literal.clone())));
            run(scan.clone().filter(column(&field.name).lt(literal)));
        }
    }
}

/// Decodes whatever IPC stream these bytes are.
pub fn any_stream(bytes: &[u8]) {
    for array in ipc::Reader::new(bytes).into_iter().flatten().flatten() {
        let picked = array.take(&[array.len().saturating_sub(1), 0]);
        for part in [array.slice(0..array.len().min(MOST_ROWS)), picked]
            .into_iter()
            .flatten()
        {
            let decoded = part.to_arrow(&mut Context::new(
                Some(MemoryLimit::new(MOST_BYTES)),
                MOST_BYTES,
            ));
            decoded
                .into_iter()
                .for_each(|decoded| decoded.to_data().validate_full().unwrap());
        }
    }
}

/// Parses this text as a filter and runs it. Its rows, those of its negation and those where it is null are all rows.
pub fn any_filter(text: &str) {
    static FILE: LazyLock<File> = LazyLock::new(|| {
        let (rng, names) = (
            &mut StdRng::seed_from_u64(1),
            ["i", "u", "f", "d", "s", "b", "t", "day"],
        );
        let types = [
            "Int8",
            "UInt64",
            "Float32",
            "Decimal128(19, 2)",
            "Utf8",
            "Boolean",
            "Timestamp(s)",
            "Date32",
        ];
        let columns = names
            .into_iter()
            .zip(types.map(|name| crate::random_array(rng, &name.parse().unwrap(), 200)));
        File::from_bytes(crate::file_bytes(
            &[crate::batch(columns)],
            WriteOptions::default(),
        ))
        .unwrap()
    });
    let Ok(condition) = Expr::parse(text) else {
        return;
    };
    let counts = [condition.clone(), !condition.clone(), condition.is_null()]
        .map(|it| FILE.scan().threads(1).filter(it).count());
    if let [Ok(yes), Ok(no), Ok(unknown)] = counts {
        assert_eq!(yes + no + unknown, FILE.rows());
    }
}
