//! Writes the rows of a folder that pass a filter to standard output, as an Arrow stream.
//!
//!     cargo run -p vortex-dataset --example folder -- flights/ "year = 2024" > flights.arrows

use std::error::Error;

use arrow_ipc::writer::StreamWriter;
use vortex_dataset::Dataset;
use vortex_file::Expr;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [source, filter] = &arguments[..] else {
        return Err("give a folder and a filter".into());
    };
    let dataset = Dataset::open(source)?;
    let batches = dataset.scan().filter(Expr::parse(filter)?).batches()?;
    let mut output = StreamWriter::try_new_buffered(std::io::stdout(), &batches.schema())?;
    for batch in batches {
        output.write(&batch?)?;
    }
    Ok(output.finish()?)
}
