"""A progress bar over batches, for terminals and notebooks."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import pyarrow as pa

# A larger batch is handed on in parts, so that the bar moves.
_MOST_ROWS_A_STEP = 1 << 20


def counted(batches: Iterable[pa.RecordBatch], label: str, total_rows: int | None) -> Iterator[pa.RecordBatch]:
    """The same rows. A bar on standard error counts those that the consumer has taken."""
    from tqdm.auto import tqdm

    with tqdm(desc=label, total=total_rows, unit=" rows", unit_scale=True) as bar:
        for batch in batches:
            # A batch without rows may still bring categories.
            for start in range(0, max(len(batch), 1), _MOST_ROWS_A_STEP):
                part = batch.slice(start, _MOST_ROWS_A_STEP)
                yield part
                bar.update(len(part))
