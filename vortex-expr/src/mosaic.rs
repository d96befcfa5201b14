//! Putting together the values that `CASE` and `coalesce` choose, without copying them.

use vortex_array::{Array, Context, DType};
use vortex_buffer::Result;

/// An array that is put together from tiles, each of which has the values of some of its rows.
pub(crate) struct Mosaic {
    dtype: DType,
    tiles: Vec<Array>,
    /// The number of values in all the tiles.
    tiled: u64,
    /// For each row, the position of its value among those.
    codes: Vec<u64>,
}

impl Mosaic {
    pub fn new(dtype: &DType, len: usize, cx: &mut Context) -> Result<Self> {
        let mut codes = cx.vec(len)?;
        codes.resize(len, 0);
        Ok(Self {
            dtype: dtype.clone(),
            tiles: Vec::new(),
            tiled: 0,
            codes,
        })
    }

    /// `tile` has a value for each of `slots`, or one for them all.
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
        let step = u64::from(tile.len() > 1);
        let mut code = self.tiled;
        slots.for_each(|slot| {
            self.codes[slot] = code;
            code += step;
        });
        self.tiled += tile.len() as u64;
        self.tiles.push(tile);
        Ok(())
    }

    pub fn finish(self) -> Result<Array> {
        let is_one_whole_tile = self.tiles.len() == 1 && self.tiles[0].len() == self.codes.len();
        let values = Array::chunked(self.dtype, self.tiles)?;
        if is_one_whole_tile {
            return Ok(values);
        }
        Array::dict(Array::from_values(self.codes), values)
    }
}
