//! Listing the segments that some rows of a column are stored in.

use std::ops::Range;

use vortex_array::DType;

use crate::layout::{Layout, LayoutKind};

/// What a segment holds for its column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Rows.
    Data,
    /// The values of a dictionary.
    Values,
    /// The codes into a dictionary.
    Codes,
    /// Which rows of a struct are null.
    Validity,
}

/// One segment's place in its file's rows.
#[derive(Clone, Debug)]
pub struct SegmentUse {
    /// Its number in the file.
    pub segment: u32,
    /// The [id](crate::SegmentRequest::layout_id) that requests for it have.
    pub layout_id: usize,
    /// The rows of the file that need it.
    pub rows: Range<usize>,
    /// What it holds.
    pub purpose: Purpose,
}

/// A walk down the layout tree that reports the segments of the `wanted` rows.
pub(crate) struct SegmentWalk<'a> {
    pub wanted: Range<usize>,
    pub visit: &'a mut dyn FnMut(SegmentUse),
}

impl Purpose {
    /// The purpose of a child. All that lies inside a dictionary's values counts as values.
    fn of_child(self, child: Self) -> Self {
        if self == Self::Values { self } else { child }
    }
}

impl SegmentWalk<'_> {
    /// Visits the field at `path` of `layout`, which serves the file's `rows`. A layout that does not fit its type is
    /// passed over, and reading it reports the fault.
    pub fn enter(
        &mut self,
        layout: &Layout,
        dtype: &DType,
        path: &[usize],
        rows: &Range<usize>,
        purpose: Purpose,
    ) {
        match &layout.kind {
            LayoutKind::Flat(segment) => (self.visit)(SegmentUse {
                segment: *segment,
                layout_id: layout.id(),
                rows: rows.clone(),
                purpose,
            }),
            // Any row may need any of a dictionary's values.
            LayoutKind::Chunked if purpose == Purpose::Values => {
                for chunk in &layout.children {
                    self.enter(chunk, dtype, path, rows, purpose);
                }
            }
            LayoutKind::Chunked if layout.rows > 0 => {
                let first = layout.chunk_of(self.wanted.start.saturating_sub(rows.start));
                for chunk in &layout.children[first..] {
                    let start = rows.start + chunk.start;
                    if start >= self.wanted.end {
                        break;
                    }
                    if chunk.rows > 0 {
                        self.enter(chunk, dtype, path, &(start..start + chunk.rows), purpose);
                    }
                }
            }
            LayoutKind::Struct => {
                let Ok(parts) = layout.struct_parts(dtype) else {
                    return;
                };
                if let Some(validity) = parts.validity {
                    let purpose = purpose.of_child(Purpose::Validity);
                    self.enter(validity, &DType::BOOL, &[], rows, purpose);
                }
                let (indices, rest) = match path.split_first() {
                    Some((&index, rest)) => (index..index + 1, rest),
                    None => (0..parts.fields.len(), path),
                };
                for index in indices {
                    let dtype = &parts.fields[index].dtype;
                    self.enter(&parts.layouts[index], dtype, rest, rows, purpose);
                }
            }
            LayoutKind::Dict(message) => {
                self.enter(&layout.children[0], dtype, &[], rows, Purpose::Values);
                if let Ok(codes) = message.codes_dtype(dtype) {
                    let purpose = purpose.of_child(Purpose::Codes);
                    self.enter(&layout.children[1], &codes, &[], rows, purpose);
                }
            }
            LayoutKind::Zoned(_) | LayoutKind::Indexed => {
                self.enter(&layout.children[0], dtype, path, rows, purpose);
            }
            LayoutKind::Chunked | LayoutKind::Unsupported(_) => {}
        }
    }
}
