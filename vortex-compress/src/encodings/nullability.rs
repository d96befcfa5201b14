//! A stored node keeps its nulls in one child. Nulls in any other would be lost, so the constructors refuse them.

use vortex_array::{Array, DType, Result, ensure};

/// Checks that `child`, which errors call `role`, can have no nulls.
pub(super) fn check_not_nullable(child: &Array, role: &str) -> Result<()> {
    ensure!(
        !child.dtype().is_nullable(),
        Invalid,
        "{role} may not be nullable"
    );
    Ok(())
}

/// Checks that an array of `dtype` can have the nulls of `child`.
pub(super) fn check_holds_nulls(dtype: &DType, child: &Array) -> Result<()> {
    ensure!(
        dtype.is_nullable() || !child.dtype().is_nullable(),
        Invalid,
        "{dtype} cannot have the nulls of {}",
        child.dtype()
    );
    Ok(())
}
