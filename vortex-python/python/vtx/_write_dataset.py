"""Writing a folder of files."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from . import _native
from ._arguments import explains_keywords
from ._input import names, storable_batches, text_pairs, with_progress
from ._native import Changed

Mode = Literal["error", "append", "replace_partitions", "overwrite"]


@explains_keywords
def write_dataset(
    data: Any,
    folder: str | os.PathLike[str],
    *,
    partition_by: str | Iterable[str] | None = None,
    mode: Mode = "error",
    compact: bool = False,
    metadata: Mapping[str, str] | None = None,
    sort_by: str | Iterable[str] | None = None,
    index: str | Iterable[str] | None = None,
    progress: bool = False,
) -> Changed:
    """Writes anything that `vtx.write` takes into a folder, local or at a URL, whole or not at all.

    >>> vtx.write_dataset(flights, "flights/", partition_by=["year", "month"], mode="append")

    `mode` says what becomes of a table that is there: it is an `"error"`, the rows `"append"` to it, they
    `"replace_partitions"` that they are in, or they `"overwrite"` all of it. Rows that join a table follow its
    partitions, and get its indexes beside those of `index`. `sort_by` sorts the new rows of each partition.
    """
    keys = names(partition_by, "partition_by")
    order = names(sort_by, "sort_by")
    indexed = names(index, "index")
    schema, batches = with_progress(storable_batches(data), data, progress)
    return _native.write_dataset(
        folder, schema, iter(batches), keys, mode, compact, text_pairs(metadata), order, indexed
    )
