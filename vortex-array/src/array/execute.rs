//! The execution loop. It keeps its own stack for chunks and children. Only fused reads call each other, to a bounded
//! depth.

use std::mem;

use vortex_buffer::{Result, Rows};

use super::Array;
use super::builder::Builder;
use super::canonical::Canonical;
use super::encoding::{Frame, Step};
use super::encodings::{Constant, Dict, Wrapper};
use crate::context::Context;
use crate::dtype::DType;
use crate::scalar::Scalar;

/// Cascades up to this deep are read fused, by calls. In deeper ones the loop decodes the lower levels first.
pub(crate) const MAX_FUSED_DEPTH: u32 = 24;

/// Where [`Array::execute_until`] may stop. It goes on to the canonical form if it does not meet the target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// The top level is decoded. Children of structs and lists stay encoded.
    Canonical,
    /// One value for all rows.
    Constant,
    /// Codes and values, both left as they are.
    Dictionary,
    /// Canonical at every level, with lists laid end to end as in Arrow.
    Flat,
}

/// Where [`Array::execute_until`] stopped.
#[derive(Clone, Debug)]
pub enum Executed {
    /// At the canonical form.
    Canonical(Canonical),
    /// At a constant.
    Constant(Scalar),
    /// At a dictionary.
    Dictionary {
        /// For each row, its index in the values. Indices are not checked yet, and are arbitrary at nulls.
        codes: Array,
        /// The values, which may have nulls of their own.
        values: Array,
    },
}

impl Array {
    /// Decodes the top level of all rows.
    pub fn execute(&self, cx: &mut Context) -> Result<Canonical> {
        self.execute_rows((0..self.len()).into(), cx)
    }

    /// Decodes the top level of the wanted rows.
    pub fn execute_rows(&self, rows: Rows, cx: &mut Context) -> Result<Canonical> {
        match cx.as_one_call(|cx| self.run(rows, Target::Canonical, cx))? {
            Executed::Canonical(canonical) => Ok(canonical),
            _ => unreachable!("only other targets stop early"),
        }
    }

    /// Decodes all rows, no further than `target`.
    pub fn execute_until(&self, target: Target, cx: &mut Context) -> Result<Executed> {
        cx.as_one_call(|cx| match self.run((0..self.len()).into(), target, cx)? {
            Executed::Canonical(canonical) if target == Target::Flat => {
                Ok(Executed::Canonical(canonical.flatten(cx)?))
            }
            executed => Ok(executed),
        })
    }

    /// Appends all rows to `out`, whose type admits them.
    pub(super) fn execute_into(&self, out: &mut Builder, cx: &mut Context) -> Result<()> {
        self.drive((0..self.len()).into(), Target::Canonical, out, cx)?;
        Ok(())
    }

    fn run(&self, rows: Rows, target: Target, cx: &mut Context) -> Result<Executed> {
        let len = rows.len();
        let mut out = Builder::new(self.dtype().clone(), len);
        match self.drive(rows, target, &mut out, cx)? {
            Some(stopped_early) => Ok(stopped_early),
            None => Ok(Executed::Canonical(out.finish_exactly(len, cx)?)),
        }
    }

    /// Steps the innermost task until the outermost has appended its rows to `root`, or meets the target. A task that
    /// waits for a child goes on a stack. A child whose rows it needs to see gets a builder of its own, on another.
    fn drive(
        &self,
        rows: Rows,
        target: Target,
        root: &mut Builder,
        cx: &mut Context,
    ) -> Result<Option<Executed>> {
        // The innermost task and the root are kept out of the stacks, which then allocate only if they are used.
        let mut task = Task::new(self.clone(), rows)?;
        let mut waiting: Vec<Task> = Vec::new();
        let mut builders: Vec<Builder> = Vec::new();
        loop {
            let out = builders.last_mut().unwrap_or(&mut *root);
            let stands_for_all_rows = waiting.is_empty() && out.is_empty();
            if stands_for_all_rows && let Some(executed) = task.meets(target, self.dtype())? {
                return Ok(Some(executed));
            }
            match task.step(out, cx)? {
                Step::Become(array, rows) => task = Task::new(array, rows)?,
                Step::Append(array, rows) => {
                    waiting.push(mem::replace(&mut task, Task::new(array, rows)?));
                }
                Step::Need(array, rows) => {
                    builders.push(Builder::new(array.dtype().clone(), rows.len()));
                    task.needed_rows = Some(rows.len());
                    waiting.push(mem::replace(&mut task, Task::new(array, rows)?));
                }
                Step::Done => {
                    let Some(parent) = waiting.pop() else {
                        return Ok(None);
                    };
                    task = parent;
                    if let Some(rows) = task.needed_rows.take()
                        && let Some(builder) = builders.pop()
                    {
                        task.input = Some(builder.finish_exactly(rows, cx)?);
                    }
                }
            }
        }
    }
}

/// An array that the loop is working on.
struct Task {
    array: Array,
    rows: Rows,
    cursor: usize,
    /// While it waits for the answer to a [`Step::Need`]: how many rows it asked for.
    needed_rows: Option<usize>,
    /// That answer.
    input: Option<Canonical>,
    /// For an array that is too deep to call: its children so far, with the deep ones decoded.
    shallow_children: Vec<Array>,
}

impl Task {
    fn new(array: Array, rows: Rows) -> Result<Self> {
        array.check_rows(rows.selection())?;
        Ok(Self {
            array,
            rows,
            cursor: 0,
            needed_rows: None,
            input: None,
            shallow_children: Vec::new(),
        })
    }

    fn step(&mut self, out: &mut Builder, cx: &mut Context) -> Result<Step> {
        if self.rows.is_empty() {
            return Ok(Step::Done);
        }
        if self.array.depth() > MAX_FUSED_DEPTH {
            return Ok(self.decode_deep_children());
        }
        self.array.encoding().execute(&mut Frame {
            array: &self.array,
            rows: &self.rows,
            cursor: &mut self.cursor,
            input: self.input.take(),
            out,
            cx,
        })
    }

    /// Asks for each child that makes the array too deep, one a step, and then becomes the same encoding over those.
    fn decode_deep_children(&mut self) -> Step {
        if let Some(decoded) = self.input.take() {
            self.shallow_children.push(decoded.into());
        }
        for child in &self.array.children()[self.shallow_children.len()..] {
            if child.depth_as_child() > MAX_FUSED_DEPTH {
                return Step::Need(child.clone(), (0..child.len()).into());
            }
            self.shallow_children.push(child.clone());
        }
        let children = mem::take(&mut self.shallow_children);
        Step::Become(
            self.array.with_children_unchecked(children),
            self.rows.clone(),
        )
    }

    /// The target as `dtype`, which may wrap the task's own type, if the task has reached it.
    fn meets(&self, target: Target, dtype: &DType) -> Result<Option<Executed>> {
        let array = &self.array;
        if target == Target::Constant
            && let Some(constant) = array.encoded_as::<Constant>()
            && !constant.is_filler(array)
        {
            return Ok(Some(Executed::Constant(Scalar {
                dtype: dtype.clone(),
                value: constant.value().clone(),
            })));
        }
        if target == Target::Dictionary && array.encoded_as::<Dict>().is_some() {
            return Ok(Some(Executed::Dictionary {
                codes: array.child(0).select(&self.rows)?,
                values: Wrapper::up_to(dtype, array.child(1))?,
            }));
        }
        Ok(None)
    }
}
