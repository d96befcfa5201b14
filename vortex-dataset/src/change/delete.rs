//! Deleting the rows that pass a filter.

use vortex_array::Result;
use vortex_file::Expr;

use super::home::TableFolder;
use super::options::{ChangeOptions, Changed};
use super::rewrite::Rewrites;
use super::schema_file::SchemaKeeper;
use crate::dataset::Dataset;

impl ChangeOptions {
    /// [`Dataset::delete`] with these options.
    pub fn delete(self, table: &mut Dataset, condition: Expr) -> Result<Changed> {
        let folder = TableFolder::of(table)?;
        self.writing.check_index(&*table.schema()?)?;
        let mut rewrites = Rewrites::default();
        let mut keeper = SchemaKeeper::new(folder.options.schema.clone());
        let mut needs_search = true;
        let changed = folder.begin(self)?.commit(|now| {
            // For as long as the files that lose rows are still there, this counts as having come before the changes
            // that overtook it. So a stream of appends cannot hold it up.
            if rewrites.forget_all_but(&now.files) {
                needs_search = true;
            }
            if needs_search {
                let table = now
                    .opener
                    .dataset(&now.files, folder.options.schema.clone())?;
                rewrites.remove_rows(now, &table, |scan| scan.filter(condition.clone()))?;
                needs_search = false;
            }
            let mut edit = rewrites.edit();
            keeper.complete(now, &mut edit)?;
            Ok(edit)
        })?;
        folder.show(table, changed)
    }
}

impl Dataset {
    /// Deletes from its folder the rows for which `condition` is true, and then shows what is left.
    ///
    /// ```
    /// # use vortex_dataset::Dataset;
    /// # use vortex_file::{arrow_array, arrow_schema, column};
    /// # let folder = tempfile::tempdir()?;
    /// # let folder = folder.path();
    /// # let trips = arrow_array::record_batch!(("delay", Int32, [Some(4), None, Some(75)]))?;
    /// # vortex_file::write(folder.join("trips.vortex"), trips.schema(), [trips])?;
    /// let mut trips = Dataset::open(folder)?;
    /// assert_eq!(trips.delete(column("delay").gt(60))?.rows_removed, 1);
    /// assert_eq!(trips.rows()?, 2);
    /// # Ok::<(), vortex_file::Error>(())
    /// ```
    pub fn delete(&mut self, condition: Expr) -> Result<Changed> {
        ChangeOptions::for_table(self).delete(self, condition)
    }
}
