//! Sends a file's columns down a pipe, still compressed, or reads such a stream into a file.
//!
//!     cargo run -p vortex-file --example pipe send in.vortex | cargo run -p vortex-file --example pipe receive out.vortex

use std::io::{BufWriter, stdin, stdout};

use vortex_file::array::Context;
use vortex_file::array::arrow::Shapes;
use vortex_file::array::encodings::Struct;
use vortex_file::arrow_array::RecordBatch;
use vortex_file::arrow_array::cast::AsArray;
use vortex_file::{File, Result, Writer, ipc};

fn send(path: &str) -> Result<()> {
    let file = File::open(path)?;
    let mut stream = ipc::Writer::new(BufWriter::new(stdout()), file.dtype())?;
    // Batches that are as long as the segments keep their encodings.
    for batch in file.scan().batch_rows(usize::MAX).arrays()? {
        let (rows, columns) = batch?;
        stream.write(&Struct::of(file.dtype().clone(), rows, columns)?)?;
    }
    stream.finish().map(drop)
}

fn receive(path: &str) -> Result<()> {
    let stream = ipc::Reader::new(stdin().lock())?;
    let mut writer = Writer::create(
        path,
        Shapes::new(stream.dtype().clone(), None, Default::default())?.schema()?,
    )?;
    for array in stream {
        let rows = array?.to_arrow(&mut Context::default())?;
        writer.write(&RecordBatch::from(rows.as_struct()))?;
    }
    writer.finish().map(drop)
}

fn main() -> Result<()> {
    match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [verb, path] if verb == "send" => send(path),
        [verb, path] if verb == "receive" => receive(path),
        _ => Err(vortex_file::array::error!(
            Invalid,
            "usage: pipe send|receive FILE"
        )),
    }
}
