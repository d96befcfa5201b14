//! Putting together the values that `CASE` and `coalesce` choose, without copying them.

use vortex_array::{Array, Context, DType};
use vortex_buffer::{Result, error};

/// An array that is put together from tiles, each of which has the values of some of its rows. A later tile covers an
/// earlier one.
pub(crate) struct Mosaic {
    dtype: DType,
    len: usize,
    tiles: Vec<Array>,
    /// The number of values in all the tiles.
    tiled: u32,
    /// For each row, the position of its value among those. It is empty while one tile has all the rows.
    codes: Vec<u32>,
}

impl Mosaic {
    pub fn new(dtype: &DType, len: usize) -> Self {
        Self {
            dtype: dtype.clone(),
            len,
            tiles: Vec::new(),
            tiled: 0,
            codes: Vec::new(),
        }
    }

    /// `tile` has a value for each of `slots`, which ascend, or one for them all.
    pub fn place(
        &mut self,
        slots: impl Iterator<Item = usize>,
        mut tile: Array,
        cx: &mut Context,
    ) -> Result<()> {
        // A stored duration lacks the unit that its logical type has.
        if tile.dtype().kind() != self.dtype.kind() {
            tile = Array::from_arrow_as(&tile.to_arrow(cx)?, &self.dtype, cx)?;
        }
        let mut code = self.tiled;
        self.tiled = u32::try_from(code as usize + tile.len())
            .map_err(|_| error!(Limit, "too many rows to choose among at once"))?;
        let step = u32::from(tile.len() > 1);
        let has_all_rows = self.tiles.is_empty() && tile.len() == self.len;
        self.tiles.push(tile);
        if has_all_rows {
            return Ok(());
        }
        if self.codes.is_empty() {
            self.codes = cx.vec(self.len)?;
            self.codes.extend((0..self.len).map(|row| row as u32));
        }
        slots.for_each(|slot| {
            self.codes[slot] = code;
            code += step;
        });
        Ok(())
    }

    /// Every row must have been placed.
    pub fn finish(self) -> Result<Array> {
        let values = Array::chunked(self.dtype, self.tiles)?;
        if self.codes.is_empty() {
            return Ok(values);
        }
        Array::dict(Array::from_values(self.codes), values)
    }
}
