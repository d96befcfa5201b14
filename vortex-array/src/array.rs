use std::any::Any;
use std::fmt;
use std::ops::Range;
use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Arc, OnceLock};

use arrow_buffer::BooleanBuffer;
use vortex_buffer::{Result, Rows, ensure};

use crate::compute::Order;
use crate::encodings::Select;
use crate::execute::MAX_FUSED_DEPTH;
use crate::{Canonical, Cells, Context, DType, Encoding, Native, Scalar, Value, Values};

/// An immutable, encoded sequence of values. Cloning is cheap, and it may be shared between threads.
#[derive(Clone)]
pub struct Array(Arc<Node<dyn Encoding>>);

struct Node<E: ?Sized> {
    dtype: DType,
    len: usize,
    children: Children,
    /// The longest chain of descendants that reading this array may call into. Nested children are only ever
    /// reached through the execution loop, so they do not count.
    depth: u32,
    order: AtomicU8,
    cells: OnceLock<Box<Cells>>,
    encoding: E,
}

struct Children(Vec<Array>);

impl Drop for Children {
    /// Drops the tree in a loop, so that its depth costs no stack.
    fn drop(&mut self) {
        while let Some(mut child) = self.0.pop() {
            if let Some(node) = Arc::get_mut(&mut child.0) {
                self.0.append(&mut node.children.0);
            }
        }
    }
}

impl Array {
    /// An array of `len` rows. The encoding's own constructor checks that the parts agree.
    pub fn new(encoding: impl Encoding, dtype: DType, len: usize, children: Vec<Self>) -> Self {
        let called = children.iter().filter(|child| !child.dtype().is_nested());
        let depth = called
            .map(|child| child.0.depth.saturating_add(1))
            .max()
            .unwrap_or(0);
        let (children, order, cells) = (Children(children), AtomicU8::new(0), OnceLock::new());
        Self(Arc::new(Node {
            dtype,
            len,
            children,
            depth,
            order,
            cells,
            encoding,
        }))
    }

    /// Plain numbers without nulls.
    pub fn from_values<T: Native>(values: Vec<T>) -> Self {
        let len = values.len();
        Canonical::trusted(
            T::PTYPE.into(),
            len,
            None,
            Values::Fixed(arrow_buffer::Buffer::from_vec(values)),
        )
        .into()
    }

    /// The logical type.
    #[inline]
    pub fn dtype(&self) -> &DType {
        &self.0.dtype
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

    /// One of [`Array::children`].
    #[inline]
    pub fn child(&self, index: usize) -> &Self {
        &self.children()[index]
    }

    /// The vtable.
    #[inline]
    pub fn encoding(&self) -> &dyn Encoding {
        &self.0.encoding
    }

    /// The encoding, if it is an `E`.
    #[inline]
    pub fn encoded_as<E: Encoding>(&self) -> Option<&E> {
        (self.encoding() as &dyn Any).downcast_ref()
    }

    /// The same encoding over other children, which have the lengths and the storage of the present ones.
    pub fn with_children(&self, children: Vec<Self>) -> Self {
        self.encoding().rebuild(self, children)
    }

    /// Whether a few rows cost much less than all. Dictionaries, patches and the offsets of strings do not count.
    pub fn has_random_access(&self) -> bool {
        let is_fixed = |array: &Self| array.dtype().width().is_some();
        let counts = |child: &&Self| child.len() >= self.len() && is_fixed(child) == is_fixed(self);
        let may_call = self.depth() <= MAX_FUSED_DEPTH && !self.dtype().is_nested();
        self.encoding().has_random_access()
            && (!may_call
                || self
                    .children()
                    .iter()
                    .filter(counts)
                    .all(Self::has_random_access))
    }

    /// Whether the two are clones of one array.
    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    #[inline]
    pub(crate) fn depth(&self) -> u32 {
        self.0.depth
    }

    pub(crate) fn cached_cells(&self) -> &OnceLock<Box<Cells>> {
        &self.0.cells
    }

    /// What is known of the order of the values, without looking at them.
    pub fn known_order(&self) -> Option<Order> {
        Order::from_code(self.0.order.load(Ordering::Relaxed))
    }

    /// Notes the order of the values for every clone of this array. It is believed without a check.
    pub fn remember_order(&self, order: Order) {
        self.0.order.store(order.code(), Ordering::Relaxed);
    }

    /// [`Array::known_order`], unless it was inherited from more rows and so may be stricter than is known.
    pub(crate) fn exact_order(&self) -> Option<Order> {
        self.known_order()
            .filter(|order| order.code() == self.0.order.load(Ordering::Relaxed))
    }

    pub(crate) fn check_rows(&self, span: Range<usize>) -> Result<()> {
        let len = self.len();
        ensure!(
            span.end <= len,
            OutOfBounds,
            "row {} is out of bounds for {len} rows",
            span.end - 1
        );
        Ok(())
    }

    /// The wanted rows, still encoded.
    pub fn select(&self, rows: &Rows) -> Result<Self> {
        self.check_rows(rows.selection().span())?;
        if rows.len() == self.len() {
            return Ok(self.clone());
        }
        let selected = Select::of(self, rows);
        selected.0.order.store(
            self.known_order().map_or(0, Order::code_for_subset),
            Ordering::Relaxed,
        );
        Ok(selected)
    }

    /// The rows in `range`, still encoded.
    pub fn slice(&self, range: Range<usize>) -> Result<Self> {
        ensure!(
            range.start <= range.end,
            Invalid,
            "the range {range:?} runs backwards"
        );
        self.check_rows(range.clone())?;
        self.select(&range.into())
    }

    /// The rows whose bit is set in `keep`, still encoded.
    pub fn filter(&self, keep: &BooleanBuffer) -> Result<Self> {
        ensure!(
            keep.len() == self.len(),
            Invalid,
            "a mask of {} bits for {} rows",
            keep.len(),
            self.len()
        );
        self.select(&Rows::from(0..self.len()).filter(keep))
    }

    /// The rows at `indices`, in any order and with repeats, still encoded.
    pub fn take(&self, indices: &[usize]) -> Result<Self> {
        if let Some(index) = indices.iter().find(|&&index| index >= self.len()) {
            return Err(vortex_buffer::error!(
                OutOfBounds,
                "row {index} is out of bounds for {} rows",
                self.len()
            ));
        }
        match Rows::from_any_order(indices) {
            (rows, None) => self.select(&rows),
            (rows, Some(slots)) => Self::dict(Self::from_values(slots), self.select(&rows)?),
        }
    }

    /// Decodes one row.
    pub fn value(&self, row: usize, cx: &mut Context) -> Result<Value> {
        self.take(&[row])?.execute(cx)?.value(0, cx)
    }

    /// Decodes one row, with its type.
    pub fn scalar(&self, row: usize, cx: &mut Context) -> Result<Scalar> {
        Ok(Scalar {
            dtype: self.dtype().clone(),
            value: self.value(row, cx)?,
        })
    }

    /// Field `index` of a struct, still encoded. It is null wherever the struct is.
    pub fn field(&self, index: usize, cx: &mut Context) -> Result<Self> {
        let decoded = self.execute(cx)?;
        let Values::Struct(fields) = decoded.values() else {
            return Err(vortex_buffer::error!(
                Invalid,
                "a {} has no fields",
                self.dtype()
            ));
        };
        ensure!(
            index < fields.len(),
            Invalid,
            "there is no field {index} in {}",
            self.dtype()
        );
        fields[index].clone().with_nulls(decoded.nulls())
    }

    /// Writes the cascade, down to `depth` levels.
    fn describe(&self, f: &mut fmt::Formatter<'_>, depth: usize) -> fmt::Result {
        f.write_str(self.encoding().id())?;
        for (index, child) in self.children().iter().enumerate() {
            f.write_str(if index == 0 { "(" } else { ", " })?;
            if depth == 0 || index == 8 {
                return f.write_str("...)");
            }
            child.describe(f, depth - 1)?;
        }
        f.write_str(if self.children().is_empty() { "" } else { ")" })
    }
}

impl fmt::Debug for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} x {}: ", self.len(), self.dtype())?;
        self.describe(f, 8)
    }
}
