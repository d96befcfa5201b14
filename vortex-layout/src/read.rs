//! From a layout and the wanted rows to an array that is still encoded.

use vortex_array::encodings::Struct;
use vortex_array::{Array, BLOCK, Context, DType, Result, Rows, error};

use crate::layout::{Layout, LayoutKind};

/// A segment that a read needs.
#[derive(Clone, Copy, Debug)]
pub struct Want<'a> {
    /// Its number in the file.
    pub segment: u32,
    /// Tells apart, within one table, the layouts that may share a segment.
    pub key: usize,
    /// The type of the array in it.
    pub dtype: &'a DType,
    /// The length of that array.
    pub len: usize,
    /// In about how many separate places it will be read.
    pub places: usize,
    /// No row of the table from this one on needs it.
    pub until: usize,
}

/// Where a scan gets its arrays from.
pub trait Segments: Sync {
    /// The array in a segment, or `None` if its bytes have yet to be fetched. The scan asks for all that it can before
    /// it gives up its step, so that the requests can be merged.
    fn get(&self, want: Want<'_>) -> Result<Option<Array>>;
}

/// The type of the field at `path`. It is nullable if any struct around it is.
pub(crate) fn dtype_at(dtype: &DType, path: &[usize]) -> Result<DType> {
    path.iter().try_fold(dtype.clone(), |parent, &index| {
        let field = parent.fields().and_then(|fields| fields.get(index));
        let field = field.ok_or_else(|| error!(Invalid, "there is no field {index}"))?;
        Ok(field
            .dtype
            .with_nullable(field.dtype.is_nullable() || parent.is_nullable()))
    })
}

/// One node on the way down, and what is known of it from above.
#[derive(Clone, Copy)]
pub(crate) struct Reader<'a> {
    pub segments: &'a dyn Segments,
    pub layout: &'a Layout,
    pub dtype: &'a DType,
    /// The row of the table at which the node starts.
    pub origin: usize,
    /// For a dictionary's values: how many codes will be looked up, and the row of the table at which they end.
    pub codes: Option<(usize, usize)>,
}

impl Reader<'_> {
    /// The wanted rows of the field at `path`.
    pub(crate) fn read(
        self,
        path: &[usize],
        rows: &Rows,
        cx: &mut Context,
    ) -> Result<Option<Array>> {
        let Self { layout, dtype, .. } = self;
        let array = match &layout.kind {
            LayoutKind::Flat(segment) => {
                let touched = if rows.selection().as_range().is_some() {
                    rows.len().div_ceil(BLOCK)
                } else {
                    rows.len()
                };
                let (places, until) = self.codes.unwrap_or((touched, self.origin + layout.rows));
                let places = if self.codes.is_none() && rows.len() * 8 > layout.rows {
                    usize::MAX
                } else {
                    places
                };
                let key = std::ptr::from_ref(layout).addr();
                let want = Want {
                    segment: *segment,
                    key,
                    dtype,
                    len: layout.rows,
                    places,
                    until,
                };
                self.segments
                    .get(want)?
                    .map(|array| array.select(rows))
                    .transpose()?
            }
            LayoutKind::Chunked => return self.read_chunks(path, rows, cx),
            LayoutKind::Struct => return self.read_fields(path, rows, cx),
            LayoutKind::Dict(message) => {
                let (values, codes) = (&layout.children[0], &layout.children[1]);
                let looked_up = self.codes.or(Some((rows.len(), self.origin + layout.rows)));
                let values = Self {
                    layout: values,
                    codes: looked_up,
                    ..self
                }
                .read(&[], &(0..values.rows).into(), cx)?;
                let codes = Reader {
                    layout: codes,
                    dtype: &message.codes_dtype(dtype)?,
                    ..self
                }
                .read(&[], rows, cx)?;
                codes
                    .zip(values)
                    .map(|(codes, values)| Array::dict(codes, values))
                    .transpose()?
            }
            LayoutKind::Zoned(_) | LayoutKind::Indexed => {
                return Self {
                    layout: &layout.children[0],
                    ..self
                }
                .read(path, rows, cx);
            }
            LayoutKind::Unsupported(id) => return Err(error!(Unsupported, "layout {id}")),
        };
        array
            .map(|array| {
                path.iter()
                    .try_fold(array, |array, &index| array.field(index, cx))
            })
            .transpose()
    }

    fn read_chunks(self, path: &[usize], rows: &Rows, cx: &mut Context) -> Result<Option<Array>> {
        let (mut parts, mut done) = (Vec::new(), 0);
        while done < rows.len() {
            let chunk = &self.layout.children[self.layout.chunk_of(rows.selection().get(done))];
            let (inside, origin) = (
                rows.within(chunk.start..chunk.start + chunk.rows),
                self.origin + chunk.start,
            );
            let part = Self {
                layout: chunk,
                origin,
                ..self
            }
            .read(path, &inside, cx)?;
            if inside.len() == rows.len() {
                return Ok(part);
            }
            parts.push(part);
            done += inside.len();
        }
        let parts = parts.into_iter().collect::<Option<_>>();
        parts
            .map(|parts| Array::chunked(dtype_at(self.dtype, path)?, parts))
            .transpose()
    }

    fn read_fields(self, path: &[usize], rows: &Rows, cx: &mut Context) -> Result<Option<Array>> {
        let (validity, children, fields) = self.layout.fields(self.dtype)?;
        let validity = validity.map(|layout| {
            Reader {
                layout,
                dtype: &DType::BOOL,
                ..self
            }
            .read(&[], rows, cx)
        });
        let validity = validity.transpose()?;
        let mut field = |index: usize, path: &[usize]| {
            Self {
                layout: &children[index],
                dtype: &fields[index].dtype,
                ..self
            }
            .read(path, rows, cx)
        };
        let array = match path.split_first() {
            Some((&index, rest)) => field(index, rest)?,
            None => {
                let all: Vec<_> = (0..fields.len())
                    .map(|index| field(index, &[]))
                    .collect::<Result<_>>()?;
                let all = all.into_iter().collect::<Option<_>>();
                all.map(|all| Struct::of(self.dtype.clone(), rows.len(), all))
                    .transpose()?
            }
        };
        match validity {
            Some(validity) => array
                .zip(validity)
                .map(|(array, validity)| array.masked(validity))
                .transpose(),
            None => Ok(array),
        }
    }
}
