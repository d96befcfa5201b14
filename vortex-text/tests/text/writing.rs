//! Writing text. Arrow's own formatter is the model for values.

use std::io::Read;
use std::sync::Arc;

use arrow_array::types::{Int8Type, Int64Type};
use arrow_array::{
    Array, ArrayRef, Decimal128Array, DictionaryArray, DurationSecondArray, Float32Array,
    Float64Array, Int8Array, Int32Array, Int64Array, ListArray, MapArray, RecordBatch, StringArray,
    StringViewArray, StructArray, TimestampSecondArray, UInt64Array,
};
use arrow_buffer::OffsetBuffer;
use arrow_cast::cast;
use arrow_cast::display::array_value_to_string;
use arrow_schema::{DataType, Field, TimeUnit};
use rand::prelude::*;
use vortex_text::{Compression, Result, TextFormat, TextWriter, WriteOptions};

fn options(format: TextFormat) -> WriteOptions {
    WriteOptions {
        format,
        ..WriteOptions::default()
    }
}

fn table(array: impl Array + 'static) -> RecordBatch {
    RecordBatch::try_from_iter([("a", Arc::new(array) as ArrayRef)]).unwrap()
}

fn bytes(batches: &[RecordBatch], options: &WriteOptions) -> Result<Vec<u8>> {
    let mut writer = TextWriter::try_new(Vec::new(), &batches[0].schema(), options)?;
    for batch in batches {
        writer.write(batch)?;
    }
    Ok(writer.finish()?.output)
}

fn text(batch: RecordBatch, options: &WriteOptions) -> String {
    String::from_utf8(bytes(&[batch], options).unwrap()).unwrap()
}

fn csv(array: impl Array + 'static) -> String {
    text(table(array), &options(TextFormat::Csv))
}

fn assert_spelled_as_by_arrow(array: ArrayRef) {
    let written = csv(array.clone());
    assert_eq!(written.lines().count(), array.len() + 1);
    for (row, line) in written.lines().skip(1).enumerate() {
        let expected = array_value_to_string(&array, row).unwrap();
        assert_eq!(line, expected, "{}", array.data_type());
    }
}

/// Each power of ten and its neighbours, and numbers of every size.
fn integers(rng: &mut StdRng) -> Vec<i64> {
    let mut numbers = vec![i64::MIN, i64::MAX];
    for power in (0..19).map(|exponent| 10_i64.pow(exponent)) {
        numbers.extend([power - 1, power, power + 1, -power]);
    }
    numbers.extend((0..3000).map(|_| rng.random::<i64>() >> rng.random_range(0..64)));
    numbers
}

#[test]
fn numbers_are_spelled_as_by_arrow() {
    let mut rng = StdRng::seed_from_u64(1);
    let numbers = integers(&mut rng);
    assert_spelled_as_by_arrow(Arc::new(Int64Array::from(numbers.clone())));
    let unsigned = numbers.iter().map(|&number| number as u64);
    assert_spelled_as_by_arrow(Arc::new(UInt64Array::from_iter_values(unsigned)));

    for scale in [0, 1, 2, 8, 9, 19, 38] {
        let unscaled = numbers.iter().map(|&number| i128::from(number));
        let wide = unscaled.clone().map(|number| number * 1_000_000_007);
        let decimals = Decimal128Array::from_iter_values(unscaled.chain(wide));
        let decimals = decimals.with_precision_and_scale(38, scale).unwrap();
        assert_spelled_as_by_arrow(cast(&decimals, &DataType::Decimal256(76, scale + 30)).unwrap());
        assert_spelled_as_by_arrow(Arc::new(decimals));
    }

    let mut floats = vec![-0.0, f64::NAN, f64::INFINITY, f64::NEG_INFINITY];
    floats.extend((-30..30).map(|exponent| 10_f64.powi(exponent)));
    for divisor in [1.0, 100.0, 1e8, 1e9] {
        floats.extend(numbers.iter().map(|&number| number as f64 / divisor));
    }
    floats.extend((0..3000).map(|_| f64::from_bits(rng.random())));
    let narrow = floats.iter().map(|&float| float as f32);
    assert_spelled_as_by_arrow(Arc::new(Float32Array::from_iter_values(narrow)));
    assert_spelled_as_by_arrow(Arc::new(Float64Array::from(floats)));
}

#[test]
fn dates_and_times_are_spelled_as_by_arrow() {
    let mut rng = StdRng::seed_from_u64(2);
    let units = [
        (TimeUnit::Second, 1),
        (TimeUnit::Millisecond, 1000),
        (TimeUnit::Microsecond, 1_000_000),
        (TimeUnit::Nanosecond, 1_000_000_000),
    ];
    for (unit, ticks_per_second) in units {
        let mut ticks = |seconds: std::ops::Range<i64>| {
            let values = (0..500).map(|_| {
                let step = *[1, 1000, 1_000_000].choose(&mut rng).unwrap();
                let fraction = rng.random_range(0..ticks_per_second) / step * step;
                let seconds = rng.random_range(seconds.clone());
                seconds
                    .saturating_mul(ticks_per_second)
                    .saturating_add(fraction)
            });
            Int64Array::from_iter_values(values)
        };
        // These reach years of five digits, and years before 1.
        let any_year = ticks(-100_000_000_000..300_000_000_000);
        for zone in [None, Some("UTC".into()), Some("-03:30".into())] {
            assert_spelled_as_by_arrow(cast(&any_year, &DataType::Timestamp(unit, zone)).unwrap());
        }
        let london = DataType::Timestamp(unit, Some("Europe/London".into()));
        assert_spelled_as_by_arrow(cast(&ticks(-2_000_000_000..2_000_000_000), &london).unwrap());

        let of_day = ticks(0..86_400);
        assert_spelled_as_by_arrow(cast(&of_day, &DataType::Duration(unit)).unwrap());
        let times = if ticks_per_second > 1000 {
            cast(&of_day, &DataType::Time64(unit))
        } else {
            let narrow = cast(&of_day, &DataType::Int32).unwrap();
            cast(&narrow, &DataType::Time32(unit))
        };
        assert_spelled_as_by_arrow(times.unwrap());
    }
    let days = Int32Array::from_iter_values((-800_000..3_000_000).step_by(997));
    let dates = cast(&days, &DataType::Date32).unwrap();
    assert_spelled_as_by_arrow(cast(&dates, &DataType::Date64).unwrap());
    assert_spelled_as_by_arrow(dates);
}

#[test]
fn values_that_arrow_would_change_are_exact_or_refused() {
    // New York was then 4:56:02 behind.
    let moments = TimestampSecondArray::from(vec![-3_786_825_600]);
    let local = moments.with_timezone("America/New_York");
    assert_eq!(csv(local), "a\n1849-12-31T19:04:00-04:56\n");

    let hundreds = Decimal128Array::from(vec![0, -12]).with_precision_and_scale(5, -2);
    assert_eq!(csv(hundreds.unwrap()), "a\n0\n-1200\n");

    let endless = table(DurationSecondArray::from(vec![i64::MAX]));
    let error = bytes(&[endless], &options(TextFormat::Json)).unwrap_err();
    assert!(error.to_string().contains("column \"a\""), "{error}");
}

#[test]
fn a_special_byte_is_found_anywhere_in_a_string() {
    let specials = [
        ('"', "\\\"", true),
        ('\\', "\\\\", false),
        ('\n', "\\n", true),
        ('\0', "\\u0000", false),
        ('\u{1f}', "\\u001f", false),
        (';', ";", true),
        ('é', "é", false),
    ];
    for (special, escape, needs_quotes) in specials {
        let mut strings = Vec::new();
        let mut json = String::new();
        let mut cells = String::from("a\n");
        for before in (1..36).map(|length| "x".repeat(length)) {
            for after in [0, 1, 15, 16, 17].map(|length| "y".repeat(length)) {
                let string = format!("{before}{special}{after}");
                json += &format!("{{\"a\":\"{before}{escape}{after}\"}}\n");
                if needs_quotes {
                    cells += &format!("\"{}\"\n", string.replace('"', "\"\""));
                } else {
                    cells += &format!("{string}\n");
                }
                strings.push(string);
            }
        }
        let plain = table(StringArray::from_iter_values(&strings));
        let views = table(StringViewArray::from_iter_values(&strings));
        for batch in [plain, views] {
            assert_eq!(text(batch.clone(), &options(TextFormat::JsonLines)), json);
            assert_eq!(text(batch, &options(TextFormat::Csv)), cells);
        }
    }
}

#[test]
fn formulas_stay_text_in_a_dictionary_too() {
    let values = StringArray::from(vec![
        Some("=1+1"),
        Some(" @a,b"),
        Some("-5"),
        Some(""),
        None,
    ]);
    let keys = Int8Array::from(vec![0, 1, 2, 3, 4]);
    let dictionary = DictionaryArray::<Int8Type>::new(keys, Arc::new(values));
    assert_eq!(csv(dictionary), "a\n'=1+1\n\"' @a,b\"\n-5\n\"\"\n\n");
}

#[test]
fn a_slice_of_any_container_gives_its_own_rows() {
    let pairs = (0..20).map(|row| (row % 3 > 0).then_some([Some(row / 2), None]));
    let lists = ListArray::from_iter_primitive::<Int64Type, _, _>(pairs);
    let item = Arc::new(Field::new_list_field(DataType::Int64, true));
    let words = (0..20).map(|row| (row % 5 > 0).then(|| "word ".repeat(row / 2)));
    let words = StringArray::from_iter(words);
    let run_ends = Field::new("run_ends", DataType::Int32, false);
    let run_values = Field::new("values", DataType::Utf8, true);
    let keys = (0..20).map(|row| row.to_string()).collect::<Vec<_>>();
    let offsets: Vec<u32> = (0..=20).collect();
    let maps = MapArray::new_from_strings(keys.iter().map(String::as_str), &lists, &offsets);

    let mut columns: Vec<ArrayRef> = vec![
        Arc::new(StructArray::from(table(lists.clone()))),
        Arc::new(maps.unwrap()),
    ];
    for data_type in [
        DataType::LargeList(item.clone()),
        DataType::ListView(item.clone()),
        DataType::FixedSizeList(item, 2),
    ] {
        columns.push(cast(&lists, &data_type).unwrap());
    }
    for data_type in [
        DataType::Utf8View,
        DataType::Binary,
        DataType::Dictionary(DataType::Int8.into(), DataType::Utf8.into()),
        DataType::RunEndEncoded(run_ends.into(), run_values.into()),
    ] {
        columns.push(cast(&words, &data_type).unwrap());
    }
    for column in columns {
        let batch = table(column);
        let whole = text(batch.clone(), &options(TextFormat::JsonLines));
        let expected: String = whole.split_inclusive('\n').skip(9).take(7).collect();
        assert_eq!(
            text(batch.slice(9, 7), &options(TextFormat::JsonLines)),
            expected
        );
    }
}

#[test]
fn an_odd_delimiter_puts_numbers_in_quotes() {
    let options = WriteOptions {
        delimiter: Some(b'-'),
        ..WriteOptions::default()
    };
    let numbers = table(Int64Array::from(vec![-1, 2]));
    assert_eq!(text(numbers, &options), "a\n\"-1\"\n2\n");
}

#[test]
fn an_array_without_rows_is_json() {
    let none = table(Int64Array::from(Vec::<i64>::new()));
    assert_eq!(text(none, &options(TextFormat::Json)), "[\n]\n");
}

#[test]
fn threads_batches_and_compression_change_no_text() {
    const ROWS: usize = 150_000;
    let items = Arc::new(Int64Array::from_iter_values(0..ROWS as i64));
    let field = Arc::new(Field::new_list_field(DataType::Int64, true));
    let offsets = OffsetBuffer::from_repeated_length(1, ROWS);
    let whole = table(ListArray::new(field, offsets, items, None));
    let rows: Vec<_> = (0..ROWS).map(|row| format!("{{\"a\":[{row}]}}")).collect();
    let expected = format!("[\n{}\n]\n", rows.join(",\n"));

    for (threads, batch_rows, compression) in [
        (1, ROWS, Compression::None),
        (2, 100, Compression::Gzip),
        (5, 50_000, Compression::Zstd),
    ] {
        let mut batches = vec![whole.slice(0, 0)];
        for start in (0..ROWS).step_by(batch_rows) {
            batches.push(whole.slice(start, batch_rows));
        }
        let options = WriteOptions {
            compression,
            ..options(TextFormat::Json)
        };
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
        let file = pool.unwrap().install(|| bytes(&batches, &options)).unwrap();
        let mut reader: Box<dyn Read> = match compression {
            Compression::None => Box::new(&file[..]),
            // This decoder reads only one member.
            Compression::Gzip => Box::new(flate2::read::GzDecoder::new(&file[..])),
            Compression::Zstd => Box::new(zstd::Decoder::new(&file[..]).unwrap()),
        };
        let mut text = String::new();
        reader.read_to_string(&mut text).unwrap();
        assert!(text == expected, "{threads} threads, {compression:?}");
    }
}
