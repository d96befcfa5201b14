//! The execution loop. It keeps its own stack, so neither many chunks nor deep cascades use the thread's.

use std::sync::Arc;

use bytemuck::Pod;
use vortex_buffer::{BufferMut, MemoryBudget, Reservation, Result, Rows};

use crate::encodings::{Constant, Dict, Wrapper};
use crate::{Array, Builder, Canonical, DType, Frame, Scalar, Step};

/// The most memory that one [`Context`] hands out, unless it was made with another limit.
pub const MAX_DECODED_BYTES: usize = 4 << 30;

/// Cascades up to this deep are read fused, by calls. In deeper ones the loop decodes the lower levels first.
pub(crate) const MAX_FUSED_DEPTH: u32 = 24;

/// The source of memory for one piece of work. All that it hands out stays charged until it is dropped.
#[derive(Debug)]
pub struct Context {
    memory: Reservation,
}

impl Default for Context {
    fn default() -> Self {
        Self::new(None, MAX_DECODED_BYTES)
    }
}

impl Context {
    /// A context that charges `budget` before each allocation, and refuses to hand out more than `limit` bytes.
    pub fn new(budget: Option<Arc<dyn MemoryBudget>>, limit: usize) -> Self {
        Self {
            memory: Reservation::new(budget, limit),
        }
    }

    /// A fresh context with the same budget and limit, for other work or another thread.
    pub fn sibling(&self) -> Self {
        Self {
            memory: self.memory.sibling(),
        }
    }

    /// Charges for memory that the caller is about to allocate.
    pub fn charge(&mut self, bytes: usize) -> Result<()> {
        self.memory.grow(bytes)
    }

    /// Charges for `len` values and allocates them. They hold arbitrary values.
    pub fn allocate<T: Pod>(&mut self, len: usize) -> Result<BufferMut<T>> {
        self.memory.allocate(len)
    }

    /// Charges for an empty vector with room for `len` values, and allocates it.
    pub fn vec<T>(&mut self, len: usize) -> Result<Vec<T>> {
        self.charge(len.saturating_mul(size_of::<T>()))?;
        let mut vec = Vec::new();
        vec.try_reserve_exact(len)
            .map_err(|_| vortex_buffer::error!(Limit, "out of memory for {len} values"))?;
        Ok(vec)
    }
}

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

/// An array that the loop is working on.
struct Task {
    array: Array,
    rows: Rows,
    cursor: usize,
    input: Option<Canonical>,
    /// Its children so far, with those decoded that are too deep to call.
    shallow: Vec<Array>,
    /// Whether the task has a builder of its own, whose result its parent waits for.
    needed: bool,
}

impl Task {
    fn new(array: Array, rows: Rows, needed: bool) -> Result<Self> {
        array.check_rows(rows.selection().span())?;
        Ok(Self {
            array,
            rows,
            cursor: 0,
            input: None,
            shallow: Vec::new(),
            needed,
        })
    }

    fn step(&mut self, out: &mut Builder, cx: &mut Context) -> Result<Step> {
        if self.rows.is_empty() {
            return Ok(Step::Done);
        }
        if self.array.depth() > MAX_FUSED_DEPTH {
            return Ok(self.decode_deep_children());
        }
        let Self {
            array,
            rows,
            cursor,
            input,
            ..
        } = self;
        array.encoding().execute(&mut Frame {
            array,
            rows,
            cursor,
            input: input.take(),
            out,
            cx,
        })
    }

    fn decode_deep_children(&mut self) -> Step {
        self.shallow.extend(self.input.take().map(Array::from));
        for child in &self.array.children()[self.shallow.len()..] {
            if child.depth() >= MAX_FUSED_DEPTH && !child.dtype().is_nested() {
                return Step::Need(child.clone(), (0..child.len()).into());
            }
            self.shallow.push(child.clone());
        }
        Step::Become(
            self.array.with_children(std::mem::take(&mut self.shallow)),
            self.rows.clone(),
        )
    }

    /// The target as `dtype`, which may wrap the task's own type, if the task has reached it.
    fn meets(&self, target: Target, dtype: &DType) -> Result<Option<Executed>> {
        let array = &self.array;
        Ok(match target {
            Target::Constant => {
                let found = array
                    .encoded_as::<Constant>()
                    .and_then(|constant| constant.scalar(array));
                found.map(|found| {
                    Executed::Constant(Scalar {
                        dtype: dtype.clone(),
                        ..found
                    })
                })
            }
            Target::Dictionary if array.encoded_as::<Dict>().is_some() => {
                let values = Wrapper::up_to(dtype, array.child(1))?;
                Some(Executed::Dictionary {
                    codes: array.child(0).select(&self.rows)?,
                    values,
                })
            }
            _ => None,
        })
    }
}

impl Array {
    /// Decodes the top level of all rows.
    pub fn execute(&self, cx: &mut Context) -> Result<Canonical> {
        self.execute_rows((0..self.len()).into(), cx)
    }

    /// Decodes the top level of the wanted rows.
    pub fn execute_rows(&self, rows: Rows, cx: &mut Context) -> Result<Canonical> {
        match self.run(rows, Target::Canonical, cx)? {
            Executed::Canonical(canonical) => Ok(canonical),
            _ => unreachable!("only other targets stop early"),
        }
    }

    /// Decodes all rows, no further than `target`.
    pub fn execute_until(&self, target: Target, cx: &mut Context) -> Result<Executed> {
        match self.run((0..self.len()).into(), target, cx)? {
            Executed::Canonical(canonical) if target == Target::Flat => {
                canonical.flatten(cx).map(Executed::Canonical)
            }
            executed => Ok(executed),
        }
    }

    fn run(&self, rows: Rows, target: Target, cx: &mut Context) -> Result<Executed> {
        // The innermost task and builder are kept out of the stacks, which then allocate only if they are used.
        let (mut tasks, mut builders) = (Vec::<Task>::new(), Vec::<Builder>::new());
        let mut out = Builder::new(self.dtype().clone(), rows.len());
        let mut task = Task::new(self.clone(), rows, false)?;
        loop {
            if tasks.is_empty()
                && out.is_empty()
                && let Some(executed) = task.meets(target, self.dtype())?
            {
                return Ok(executed);
            }
            match task.step(&mut out, cx)? {
                Step::Become(array, rows) => task = Task::new(array, rows, task.needed)?,
                Step::Append(array, rows) => {
                    tasks.push(std::mem::replace(&mut task, Task::new(array, rows, false)?))
                }
                Step::Need(array, rows) => {
                    builders.push(std::mem::replace(
                        &mut out,
                        Builder::new(array.dtype().clone(), rows.len()),
                    ));
                    tasks.push(std::mem::replace(&mut task, Task::new(array, rows, true)?));
                }
                Step::Done => {
                    let Some(parent) = tasks.pop() else {
                        return out.finish(cx).map(Executed::Canonical);
                    };
                    if std::mem::replace(&mut task, parent).needed
                        && let Some(outer) = builders.pop()
                    {
                        task.input = Some(std::mem::replace(&mut out, outer).finish(cx)?);
                    }
                }
            }
        }
    }
}
