//! CSV and TSV as a [`Syntax`].

use arrow_schema::SchemaRef;

use super::block::read_block;
use super::findings::{CsvPlan, Findings};
use super::layout::CsvLayout;
use crate::blocks::{Block, Blocks, Boundary};
use crate::error::{Notes, Result};
use crate::format::TextFormat;
use crate::options::ReadOptions;
use crate::syntax::{BlockResult, Syntax};

pub struct Csv;

impl Syntax for Csv {
    type Layout = CsvLayout;
    type Findings = Findings;
    type Plan = CsvPlan;

    fn open(
        blocks: &mut Blocks,
        format: TextFormat,
        options: &ReadOptions,
        notes: &mut Notes,
    ) -> Result<(CsvLayout, Box<dyn Boundary>)> {
        let usual_delimiter = match format {
            TextFormat::Tsv => b'\t',
            _ => b',',
        };
        let layout = CsvLayout::detect(blocks, usual_delimiter, options, notes)?;
        blocks.skip_to(layout.first_data_line)?;
        let boundary = Box::new(layout.dialect);
        Ok((layout, boundary))
    }

    fn read_block(
        block: &Block,
        layout: &CsvLayout,
        plan: Option<&CsvPlan>,
        options: &ReadOptions,
    ) -> Result<BlockResult<Findings>> {
        read_block(block, layout, plan, options)
    }

    fn merge(findings: &mut Findings, later: Findings) -> Result<()> {
        findings.merge(later);
        Ok(())
    }

    fn plan(findings: &Findings, options: &ReadOptions, notes: &mut Notes) -> Result<CsvPlan> {
        findings.plan(options, notes)
    }

    fn schema(plan: &CsvPlan) -> SchemaRef {
        plan.schema.clone()
    }
}
