"""Writing a folder of files."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, Literal

from . import _native
from ._arguments import explains_keywords, names, text_pairs
from ._cluster.shared_write import FileOptions, SharedWrite
from ._input import is_instance, storable_batches, with_progress
from ._native import Changed
from ._storage import Path, Storage, StorageOptions

Mode = Literal["error", "append", "replace_partitions", "overwrite"]


@explains_keywords
def write_dataset(
    data: Any,
    folder: Path,
    *,
    partition_by: str | Iterable[str] | None = None,
    mode: Mode = "error",
    compact: bool = False,
    metadata: Mapping[str, str] | None = None,
    sort_by: str | Iterable[str] | None = None,
    index: str | Iterable[str] | None = None,
    progress: bool = False,
    storage_options: StorageOptions = None,
    filesystem: Any = None,
) -> Changed:
    """Writes anything that `vtx.write` takes into a folder, local or at a URL, whole or not at all.

    >>> vtx.write_dataset(flights, "flights/", partition_by=["year", "month"], mode="append")

    `mode` says what becomes of a table that is there: it is an `"error"`, the rows `"append"` to it, they
    `"replace_partitions"` that they are in, or they `"overwrite"` all of it. Rows that join a table follow its
    partitions, and get its indexes beside those of `index`. `sort_by` sorts the new rows of each partition. Of a Dask
    frame it sorts what each task writes, and `Dataset.optimize` can then sort the rest.

    `storage_options` and `filesystem` are as in `vtx.open`. A filesystem that cannot commit in one step is refused.
    """
    keys = names(partition_by, "partition_by")
    order = names(sort_by, "sort_by")
    indexed = names(index, "index")
    storage = Storage(storage_options, filesystem)
    location = storage.locate(folder)
    if is_instance(data, "dask.dataframe", "DataFrame"):
        from ._cluster.dask_write import write_frame

        if progress:
            raise ValueError("a Dask frame shows its progress by Dask's own means")
        files = FileOptions(compact, order, indexed)
        pairs = text_pairs(metadata)
        return write_frame(data, lambda schema: SharedWrite(folder, storage, schema, keys, mode, pairs, files))
    schema, batches = with_progress(storable_batches(data), data, progress)
    return _native.write_dataset(
        location, storage.native, schema, iter(batches), keys, mode, compact, text_pairs(metadata), order, indexed
    )
