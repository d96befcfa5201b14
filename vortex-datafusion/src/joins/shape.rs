//! What a join computes, whichever way it is run.

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::{JoinType, NullEquality};
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::joins::utils::{ColumnIndex, JoinFilter, build_join_schema};
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};

use super::keys::is_key_type;
use crate::util::EngineExpr;

/// The engine's left side is the build side, and its right side the probe side.
#[derive(Debug)]
pub struct JoinShape {
    pub kind: JoinType,
    pub build_keys: Vec<EngineExpr>,
    pub probe_keys: Vec<EngineExpr>,
    /// A further condition on pairs of rows whose keys are equal.
    pub filter: Option<JoinFilter>,
    /// Where each column of the result comes from.
    pub outputs: Vec<ColumnIndex>,
    pub build_schema: SchemaRef,
    pub schema: SchemaRef,
}

/// Where each column of the engine's `join` comes from.
pub fn join_outputs(join: &HashJoinExec) -> Vec<ColumnIndex> {
    let (_, all) = build_join_schema(&join.left.schema(), &join.right.schema(), &join.join_type);
    match &join.projection {
        Some(kept) => kept.iter().map(|&index| all[index].clone()).collect(),
        None => all,
    }
}

impl JoinShape {
    /// Whether all the keys of `join` are stored as integers, and a null one simply has no partner.
    pub fn fits(join: &HashJoinExec) -> bool {
        let schemas = [join.left.schema(), join.right.schema()];
        let nulls_matter = join.null_aware || join.null_equality == NullEquality::NullEqualsNull;
        let is_plain = |(build, probe): &(EngineExpr, EngineExpr)| {
            let fields = (
                build.return_field(&schemas[0]),
                probe.return_field(&schemas[1]),
            );
            let (Ok(build), Ok(probe)) = fields else {
                return false;
            };
            build.data_type() == probe.data_type()
                && is_key_type(build.data_type())
                && !(nulls_matter && (build.is_nullable() || probe.is_nullable()))
        };
        !matches!(join.join_type, JoinType::LeftMark | JoinType::RightMark)
            && !join.properties().boundedness.is_unbounded()
            && !join.left.boundedness().is_unbounded()
            && join.on.iter().all(is_plain)
    }

    /// The shape of `join`, if it [fits](Self::fits).
    pub fn of(join: &HashJoinExec) -> Option<Self> {
        if !Self::fits(join) {
            return None;
        }
        let (build_keys, probe_keys) = join.on.iter().cloned().unzip();
        Some(Self {
            kind: join.join_type,
            build_keys,
            probe_keys,
            filter: join.filter.clone(),
            outputs: join_outputs(join),
            build_schema: join.left.schema(),
            schema: join.schema(),
        })
    }

    /// Whether the result has pairs of rows, and not the rows of one side.
    pub fn gives_pairs(&self) -> bool {
        use JoinType::{Full, Inner, Left, Right};
        matches!(self.kind, Inner | Left | Right | Full)
    }

    /// Whether probe rows without a partner are in the result.
    pub fn keeps_lone_probe_rows(&self) -> bool {
        use JoinType::{Full, Right, RightAnti};
        matches!(self.kind, Right | Full | RightAnti)
    }

    /// Whether some build rows are given at the end, once it is known which have a partner.
    pub fn ends_with_build_rows(&self) -> bool {
        use JoinType::{Full, Left, LeftAnti, LeftSemi};
        matches!(self.kind, Left | Full | LeftSemi | LeftAnti)
    }
}
