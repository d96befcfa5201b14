//! An encoding, a scheme and an extension type of your own, with the public interface alone.
//!
//!     cargo run -p vortex-file --example extend

use std::sync::Arc;

use vortex_file::array::{
    Array, Canonical, Context, DType, Encoding, Frame, Kind, PType, Step, Stored, Values, Wire,
    ensure,
};
use vortex_file::arrow_array::{Int64Array, RecordBatch};
use vortex_file::arrow_schema::{DataType, Field, Schema};
use vortex_file::compress::Scheme;
use vortex_file::{Compressor, OpenOptions, Result, WriteOptions, column};

const ID: &str = "example.squares";

/// Each row is the square of the same row of the only child.
#[derive(Clone, Debug)]
struct Squares;

impl Squares {
    fn load(node: &Stored<'_>) -> Result<Array> {
        node.ptype(|ptype| ptype == PType::I64)?;
        let roots = node.child(0, PType::I64, node.len)?;
        Ok(Array::new(Self, node.dtype.clone(), node.len, vec![roots]))
    }
}

impl Encoding for Squares {
    fn id(&self) -> &'static str {
        ID
    }

    /// The loop calls this twice: first it asks for the wanted rows of the child, and then it has them.
    fn execute(&self, frame: &mut Frame<'_>) -> Result<Step> {
        let Some(roots) = frame.input.take() else {
            return Ok(Step::Need(frame.array.child(0).clone(), frame.rows.clone()));
        };
        let mut squares = frame.cx.allocate::<i64>(roots.len())?;
        for (square, root) in squares.iter_mut().zip(roots.fixed::<i64>()) {
            *square = root.wrapping_mul(*root);
        }
        frame.finish(None, Values::Fixed(squares.freeze()))
    }

    fn wire(&self, array: &Array, _: &mut Context) -> Result<Option<Wire>> {
        Ok(Some(Wire::of(array)))
    }
}

impl Scheme for Squares {
    fn compress(
        &self,
        decoded: &Canonical,
        compressor: &Compressor,
        cx: &mut Context,
    ) -> Result<Option<Array>> {
        if *decoded.dtype().kind() != Kind::Primitive(PType::I64) || decoded.null_count() > 0 {
            return Ok(None);
        }
        let root = |&square: &i64| square.checked_isqrt().filter(|root| root * root == square);
        let Some(roots) = decoded.fixed().iter().map(root).collect() else {
            return Ok(None);
        };
        let roots = compressor.compress(&Array::from_values(roots), cx)?;
        Ok(Some(Array::new(
            Self,
            decoded.dtype().clone(),
            decoded.len(),
            vec![roots],
        )))
    }
}

fn check_area(storage: &DType, _metadata: &[u8]) -> Result<()> {
    ensure!(
        storage.ptype() == Some(PType::I64),
        Invalid,
        "an area is stored as i64, not as {storage}"
    );
    Ok(())
}

fn main() -> Result<()> {
    let mut registry = vortex_file::compress::registry();
    registry.register_encoding(ID, Squares::load);
    registry.register_extension("example.area", check_area);
    let registry = Arc::new(registry);

    let area = [("ARROW:extension:name".into(), "example.area".into())];
    let schema = Arc::new(Schema::new(vec![
        Field::new("plot", DataType::Int64, false).with_metadata(area.into()),
    ]));
    let plots = Int64Array::from_iter_values((0..10_000).map(|side| side * side));
    let batch = RecordBatch::try_new(schema.clone(), vec![Arc::new(plots)])?;

    let compressor = Compressor::default().with_scheme(Squares);
    let options = WriteOptions {
        compressor,
        registry: registry.clone(),
        ..WriteOptions::default()
    };
    let mut writer = options.writer(Vec::new(), schema)?;
    writer.write(&batch)?;
    let file = OpenOptions {
        registry,
        ..OpenOptions::default()
    }
    .open_bytes(writer.finish()?)?;

    let cascade = &file.segments(0)?[0].cascade;
    println!("{} in {} bytes, as {cascade}", file.dtype(), file.size());
    assert_eq!(cascade, "ext(example.squares(sequence))");
    assert_eq!(
        file.scan().filter(column("plot").lt(100)).into_batch()?,
        batch.slice(0, 10)
    );
    Ok(())
}

#[test]
fn the_example_runs() {
    main().unwrap();
}
