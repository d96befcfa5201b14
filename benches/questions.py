"""The questions that are asked of a table. Fixed rules pick them from its data, so any table can be measured."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

# A range goes from one of these quantiles to the other.
RANGE_QUANTILES = (0.60, 0.61)
RANGE_SHARE = RANGE_QUANTILES[1] - RANGE_QUANTILES[0]
# A column is a key if its values have no more rows than this, on average.
MOST_ROWS_PER_KEY = 10


@dataclass
class Condition:
    """The rows whose `column` is between `low` and `high`, both included."""

    column: str
    low: float | str
    high: float | str

    def sql(self, quote: str = '"') -> str:
        column = quote + self.column + quote
        if self.low == self.high:
            return f"{column} = {literal(self.low)}"
        return f"{column} >= {literal(self.low)} AND {column} <= {literal(self.high)}"

    def apply(self, table: pa.Table) -> pa.Table:
        return table.filter((pc.field(self.column) >= self.low) & (pc.field(self.column) <= self.high))


@dataclass
class Lookup:
    column: str
    keys: list[int]


def literal(value: float | str) -> str:
    return "'" + value.replace("'", "''") + "'" if isinstance(value, str) else repr(value)


def random_rows(table: pa.Table, count: int) -> list[int]:
    """Distinct rows, ascending."""
    return sorted(np.random.default_rng(7).choice(len(table), min(count, len(table)), replace=False).tolist())


def narrow_range(table: pa.Table) -> Condition | None:
    """As near to 1% of the rows as any unsorted column of numbers gives."""
    best = None
    least_miss = float("inf")
    for field in table.schema:
        if not (pa.types.is_integer(field.type) or field.type == pa.float64()):
            continue
        values = table[field.name].drop_null().to_numpy()
        values = values[np.isfinite(values)]
        if len(values) < len(table) // 2 or np.all(values[1:] >= values[:-1]):
            continue
        low, high = np.quantile(values, RANGE_QUANTILES, method="lower")
        miss = abs(np.count_nonzero((values >= low) & (values <= high)) / len(table) - RANGE_SHARE)
        if miss < least_miss:
            best = Condition(field.name, low.item(), high.item())
            least_miss = miss
    return best


def one_string(table: pa.Table) -> Condition | None:
    """The value in the middle of the largest column of strings."""
    names = [field.name for field in table.schema if field.type == pa.string()]
    names = [name for name in names if table[name].null_count < len(table)]
    if not names:
        return None
    largest = max(names, key=lambda name: table[name].nbytes)
    values = table[largest].drop_null()
    middle = values[len(values) // 2].as_py()
    return Condition(largest, middle, middle)


def some_keys(table: pa.Table, count: int) -> Lookup | None:
    """The values at `count` random rows, of the first column of integers that is a key."""
    for field in table.schema:
        column = table[field.name]
        if not pa.types.is_integer(field.type) or column.null_count:
            continue
        if pc.count_distinct(column).as_py() * MOST_ROWS_PER_KEY >= len(table):
            return Lookup(field.name, column.take(random_rows(table, count)).unique().to_pylist())
    return None
