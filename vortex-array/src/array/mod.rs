//! The recursive core: arrays, their encodings, and the loop that decodes them.
//!
//! An array is a tree of encodings, an encoding decodes to a canonical form, and a canonical struct or list holds
//! arrays again. So the parts of this module use each other. In the order to read them:
//!
//! - this file: the tree, and `access`: slices, takes and single values
//! - `encoding`: the trait, and `execute`: the loop that calls it
//! - `canonical`, `lists` and `builder`: what the loop produces
//! - `block` and `cells`: fused reads of fixed-width values, and lookups by code
//! - `filter`: predicates on single values, which encodings hand down to their children
//! - `wire` and `stored`: a node on its way to bytes, and on its way back
//! - `encodings`: the plain and structural encodings

mod access;
pub(crate) mod block;
pub(crate) mod builder;
pub(crate) mod canonical;
pub(crate) mod cells;
pub(crate) mod encoding;
pub mod encodings;
pub(crate) mod execute;
pub mod filter;
pub(crate) mod lists;
mod rejoin;
pub(crate) mod stored;
pub(crate) mod wire;

use std::any::Any;
use std::fmt;
use std::sync::atomic::{AtomicU8, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use arrow_buffer::{BooleanBuffer, NullBuffer};
use vortex_buffer::{Result, ensure};

use self::canonical::{Canonical, Values};
use self::cells::Cells;
use self::encoding::Encoding;
use self::execute::MAX_FUSED_DEPTH;
use crate::dtype::DType;
use crate::scalar::Native;
use crate::scalar::order::Order;

/// The most rows that an array or a file may claim. It leaves room to add and multiply without overflow.
pub const MAX_ROWS: usize = 1 << 56;

/// An immutable, encoded sequence of values. Cloning is cheap, and it may be shared between threads.
///
/// Slices, filters and takes decode nothing. [`Array::execute`] then decodes only the rows that are left.
///
/// ```
/// use vortex_array::{Array, Context, Value};
///
/// // Three 10s and then two 20s, as runs.
/// let ends = Array::from_values(vec![3u8, 5]);
/// let runs = Array::run_end(ends, Array::from_values(vec![10i32, 20]), 5)?;
///
/// let cx = &mut Context::default();
/// assert_eq!(runs.take(&[4, 0])?.execute(cx)?.fixed::<i32>(), [20, 10]);
/// assert_eq!(runs.value(2, cx)?, Value::Int(10));
/// # Ok::<(), vortex_array::Error>(())
/// ```
#[derive(Clone)]
pub struct Array(Arc<ArrayNode<dyn Encoding>>);

struct ArrayNode<E: ?Sized> {
    dtype: DType,
    len: usize,
    children: Children,
    /// See [`Array::depth`].
    depth: u32,
    /// Whether the dtype is nested, which every parent asks of each child.
    is_nested: bool,
    /// The [width](DType::width) of the dtype, which every block that is read asks for.
    width: Option<u8>,
    /// The code of what is known of the values' [`Order`].
    order: AtomicU8,
    /// See [`Array::cells`].
    cells: OnceLock<Box<Cells>>,
    /// See [`Array::choose_lookup`].
    spent_on_lookups: AtomicUsize,
    encoding: E,
}

struct Children(Vec<Array>);

impl Drop for Children {
    /// Drops the tree in a loop, so that its depth costs no stack.
    fn drop(&mut self) {
        /// Room for the drop of one node, through the deepest type.
        const LEAST_STACK: usize = 64 << 10;
        const MORE_STACK: usize = 1 << 20;
        if self.0.is_empty() {
            return;
        }
        // An encoding may hold arrays that are not its children, as a decoded struct holds its fields. The loop cannot
        // reach those, and a chain of them comes back here by calls, so the stack is extended when it runs low.
        stacker::maybe_grow(LEAST_STACK, MORE_STACK, || {
            while let Some(mut child) = self.0.pop() {
                if let Some(node) = Arc::get_mut(&mut child.0) {
                    self.0.append(&mut node.children.0);
                }
            }
        });
    }
}

/// Checks the length that a caller gives for an array with no buffer of that size.
fn check_len(len: usize) -> Result<()> {
    ensure!(len <= MAX_ROWS, Limit, "more than {MAX_ROWS} rows");
    Ok(())
}

impl Array {
    /// An array of `len` rows, for the constructor or loader of `encoding`, which checks that the parts agree.
    pub fn new(encoding: impl Encoding, dtype: DType, len: usize, children: Vec<Self>) -> Self {
        let depth = children.iter().map(Self::depth_as_child).max().unwrap_or(0);
        Self(Arc::new(ArrayNode {
            is_nested: dtype.is_nested(),
            width: dtype.width().map(|width| width as u8),
            dtype,
            len,
            children: Children(children),
            depth,
            order: AtomicU8::new(0),
            cells: OnceLock::new(),
            spent_on_lookups: AtomicUsize::new(0),
            encoding,
        }))
    }

    /// Plain numbers without nulls.
    pub fn from_values<T: Native>(values: Vec<T>) -> Self {
        let len = values.len();
        let values = Values::Fixed(arrow_buffer::Buffer::from_vec(values));
        Canonical::new_unchecked(T::PTYPE.into(), len, None, values).into()
    }

    /// Plain bools, which are nullable if there are `nulls`. Those have a bit for each.
    pub(crate) fn from_bits(bits: BooleanBuffer, nulls: Option<NullBuffer>) -> Self {
        let dtype = DType::BOOL.with_nullable(nulls.is_some());
        Canonical::new_unchecked(dtype, bits.len(), nulls, Values::Bool(bits)).into()
    }

    /// The logical type.
    #[inline]
    pub fn dtype(&self) -> &DType {
        &self.0.dtype
    }

    /// [`DType::width`], but quicker.
    #[inline]
    pub(crate) fn width(&self) -> Option<usize> {
        self.0.width.map(usize::from)
    }

    /// The number of rows.
    #[inline]
    pub fn len(&self) -> usize {
        self.0.len
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.0.len == 0
    }

    /// The arrays that the encoding is built from.
    #[inline]
    pub fn children(&self) -> &[Self] {
        &self.0.children.0
    }

    /// One of [`Array::children`]. It panics if there is none at `index`.
    #[inline]
    pub fn child(&self, index: usize) -> &Self {
        &self.children()[index]
    }

    /// How the values are stored.
    #[inline]
    pub fn encoding(&self) -> &dyn Encoding {
        &self.0.encoding
    }

    /// The encoding, if it is an `E`.
    #[inline]
    pub fn encoded_as<E: Encoding>(&self) -> Option<&E> {
        (self.encoding() as &dyn Any).downcast_ref()
    }

    /// The same encoding over other children, which are assumed to have the types and the rows of the present ones.
    /// An encoding may remember what it has read from its children, so other rows give wrong values.
    pub fn with_children_unchecked(&self, children: Vec<Self>) -> Self {
        self.encoding().rebuild(self, children)
    }

    /// Whether a few rows cost much less than all. Dictionaries, patches and the offsets of strings do not count.
    pub fn has_random_access(&self) -> bool {
        if !self.encoding().has_random_access() {
            return false;
        }
        if self.depth() > MAX_FUSED_DEPTH || self.dtype().is_nested() {
            return true;
        }
        let is_fixed = |array: &Self| array.dtype().width().is_some();
        let holds_the_rows =
            |child: &&Self| child.len() >= self.len() && is_fixed(child) == is_fixed(self);
        let mut children = self.children().iter().filter(holds_the_rows);
        children.all(Self::has_random_access)
    }

    /// Whether the two are clones of one array.
    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// A number that the clones of this array share, and no other array while it lives.
    pub(crate) fn address(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    /// How deeply calls may nest while this array is read. Past [`MAX_FUSED_DEPTH`], nothing calls into it.
    #[inline]
    pub(crate) fn depth(&self) -> u32 {
        self.0.depth
    }

    /// The depth that a parent has through this child. A nested child is reached through the execution loop, which
    /// takes no call, but the loop runs the child's own calls on the same stack.
    #[inline]
    fn depth_as_child(&self) -> u32 {
        self.depth().saturating_add(u32::from(!self.0.is_nested))
    }

    /// What is known of the order of the values, without looking at them.
    pub fn known_order(&self) -> Option<Order> {
        Order::from_code(self.0.order.load(Ordering::Relaxed))
    }

    /// Notes for every clone of this array that its values are assumed to have this order. If they do not, filters and
    /// aggregates give wrong answers. [`Array::order`] finds the order, and remembers it too.
    pub fn remember_order_unchecked(&self, order: Order) {
        self.0.order.store(order.code(), Ordering::Relaxed);
    }

    /// Notes what follows for the order of this array from its being some rows of `whole`.
    fn inherit_order(&self, whole: &Self) {
        if let Some(order) = whole.known_order() {
            self.0
                .order
                .store(order.code_for_subset(), Ordering::Relaxed);
        }
    }

    /// [`Array::known_order`], unless it was inherited from more rows and so may be stricter than is known.
    pub(crate) fn exact_order(&self) -> Option<Order> {
        let code = self.0.order.load(Ordering::Relaxed);
        Order::from_code(code).filter(|order| order.code() == code)
    }

    /// Writes the cascade, down to `levels` more levels.
    fn describe(&self, f: &mut fmt::Formatter<'_>, levels: usize) -> fmt::Result {
        const MOST_CHILDREN: usize = 8;
        f.write_str(self.encoding().id())?;
        if self.children().is_empty() {
            return Ok(());
        }
        for (index, child) in self.children().iter().enumerate() {
            f.write_str(if index == 0 { "(" } else { ", " })?;
            if levels == 0 || index == MOST_CHILDREN {
                return f.write_str("...)");
            }
            child.describe(f, levels - 1)?;
        }
        f.write_str(")")
    }
}

impl fmt::Debug for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MOST_LEVELS: usize = 8;
        write!(f, "{} x {}: ", self.len(), self.dtype())?;
        self.describe(f, MOST_LEVELS)
    }
}
