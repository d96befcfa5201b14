//! Looking at a file's indexes, and checking them against its values.

use vortex_array::{Context, Error, Result, ensure, error};
use vortex_layout::index::{HashedRows, IndexBuilder, KeyIndex};

use crate::file::File;
use crate::read::whole_bytes;

fn mismatch() -> Error {
    error!(Corrupt, "it does not match the values")
}

impl File {
    /// The names of the columns that have an index. Lookups and filters use those without being asked.
    ///
    /// ```
    /// use vortex_file::{File, WriteOptions, arrow_array, arrow_schema, column};
    ///
    /// let visits = arrow_array::record_batch!(("user", Int64, [907, 12, 455]), ("page", Utf8, ["a", "b", "c"]))?;
    /// let options = WriteOptions {
    ///     index: vec!["user".into()],
    ///     ..WriteOptions::default()
    /// };
    /// let mut writer = options.writer(Vec::new(), visits.schema())?;
    /// writer.write(&visits)?;
    /// let file = File::from_bytes(writer.finish()?)?;
    /// assert_eq!(file.indexed_columns(), ["user"]);
    /// assert_eq!(file.scan().filter(column("user").eq(12)).into_batch()?, visits.slice(1, 1));
    /// # Ok::<(), vortex_file::Error>(())
    /// ```
    pub fn indexed_columns(&self) -> Vec<String> {
        let table = &self.0.footer.table;
        let mut names = Vec::new();
        if table.has_indexes() {
            for (field, statistics) in table.fields().iter().zip(table.statistics()) {
                if statistics.index.is_some() {
                    names.push(field.name.clone());
                }
            }
        }
        names
    }

    /// The size of the index of the column at this position, if there is one.
    pub fn index_bytes(&self, column: usize) -> Option<u64> {
        let index = self.statistics().get(column)?.index.as_ref()?;
        let places = index
            .segments()
            .filter_map(|segment| self.0.footer.place(segment).ok());
        Some(places.map(|place| place.len as u64).sum())
    }

    pub(crate) fn verify_indexes(&self) -> Result<()> {
        let table = &self.0.footer.table;
        for (column, field) in table.fields().iter().enumerate() {
            if let Some(index) = &table.statistics()[column].index {
                index
                    .check(&field.dtype)
                    .and_then(|()| self.verify_index(column, index))
                    .map_err(|error| {
                        error.context(format_args!("the index of column {:?}", field.name))
                    })?;
            }
        }
        Ok(())
    }

    /// The values decide every byte of an index, so it is built again and compared.
    fn verify_index(&self, column: usize, index: &KeyIndex) -> Result<()> {
        let session = &self.0.session;
        let parallel_for = |count: usize, work: &(dyn Fn(usize) + Sync)| {
            session.pool().parallel_for(session.threads(), count, work);
        };
        let mut segments = index.segments();
        let mut compare = |pieces: &[&[u8]]| {
            let segment = segments.next().ok_or_else(mismatch)?;
            self.compare_part(segment, pieces)?;
            Ok(segment)
        };

        let shape = index.shape();
        let mut builder = IndexBuilder::new(shape);
        let mut first_row = 0;
        let only_this_column = vec![(vec![column], Default::default())];
        for batch in self.scan().fields(only_this_column).arrays()? {
            let (rows, columns) = batch?;
            let hashed = HashedRows::of(&columns[0], first_row, &shape, &Context::default())?;
            builder.push(hashed, &parallel_for, &mut compare)?;
            first_row += rows;
        }
        let rebuilt = builder.finish(&parallel_for, &mut compare)?;
        if rebuilt.to_bytes() != index.to_bytes() {
            return Err(mismatch());
        }
        Ok(())
    }

    fn compare_part(&self, segment: u32, pieces: &[&[u8]]) -> Result<()> {
        let stored = whole_bytes(&self.0.bytes, self.0.footer.place(segment)?, None)?.whole()?;
        let mut rest = &stored[..];
        for &piece in pieces {
            rest = rest.strip_prefix(piece).ok_or_else(mismatch)?;
        }
        ensure!(rest.is_empty(), Corrupt, "it has bytes to spare");
        Ok(())
    }
}
