"""Arrays in memory that may be compressed, and compute on them."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal

import pyarrow as pa

from . import _array_types, _extensions, _native, _writer
from ._arguments import names
from ._file import File
from ._storage import Path, Storage, StorageOptions, Target
from ._streams import Contents

# Iterating decodes this many rows at a time.
_ROWS_PER_STEP = 8192


class Array:
    """An immutable column in memory, made by `vtx.array`. pyarrow, Polars and numpy take it as it is.

    >>> prices = vtx.array([9.99, None, 24.5]).compress()
    >>> prices.filter(prices > 10).to_pylist()
    [24.5]

    Operators work row by row, beside an array of the same length or one value, and treat nulls as SQL does.
    """

    def __init__(self, native: _native.Array, kind: pa.DataType | None = None) -> None:
        if not isinstance(native, _native.Array):
            raise TypeError("make an array with vtx.array(values)")
        self._native = native
        self._type = kind

    @property
    def type(self) -> pa.DataType:
        """The Arrow type. Compression does not change it."""
        if self._type is None:
            self._type = _extensions.restored(self._native.schema).field(0).type
        return self._type

    @property
    def nbytes(self) -> int:
        """The bytes in its buffers. A slice, a filter or a take counts all of the array that it keeps alive."""
        return self._native.nbytes

    @property
    def null_count(self) -> int:
        return self._native.null_count()

    def tree(self) -> str:
        """The encodings, with a line for each."""
        return self._native.tree()

    def compress(self, *, compact: bool = False) -> Array:
        """The same values in less memory. `compact` gives the least, and takes longer to decode."""
        return Array(self._native.compress(compact), self._type)

    # Getting values out.

    def to_arrow(self) -> pa.Array:
        """Decodes all rows."""
        batch = self._native.to_arrow()
        # An extension type that is not registered, or lies in a dictionary, does not survive the way through Arrow's C
        # interface.
        if self._type is not None and batch.schema.field(0).type != self._type:
            batch = _extensions.relabel(batch, pa.schema([("value", self._type)]))
        return batch.column(0)

    def to_pylist(self) -> list[Any]:
        return list(self.to_arrow().to_pylist())

    def to_numpy(self) -> Any:
        """As pyarrow converts it: numbers with nulls become floats with NaN. The result may be read-only."""
        return self.to_arrow().to_numpy(zero_copy_only=False)

    def __arrow_c_schema__(self) -> object:
        return self.type.__arrow_c_schema__()

    def __arrow_c_array__(self, requested_schema: object = None) -> Any:
        return self.to_arrow().__arrow_c_array__(requested_schema)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        if copy is False:
            raise ValueError("a vtx.Array is decoded into new memory, so copy=False cannot be honoured")
        values = self.to_numpy()
        return values.astype(dtype or values.dtype, copy=bool(copy))

    def __len__(self) -> int:
        return self._native.rows

    def __iter__(self) -> Iterator[Any]:
        for start in range(0, len(self), _ROWS_PER_STEP):
            yield from self[start : start + _ROWS_PER_STEP].to_pylist()

    def __repr__(self) -> str:
        return f"<vtx.Array of {len(self)} {self.type}: {self._native.text()}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return array, (self.to_arrow(),)

    def __bool__(self) -> bool:
        raise TypeError("an array is neither true nor false: use &, | and ~ for logic, or `equals` or `len`")

    # Selecting rows. None of it decodes them.

    def __getitem__(self, key: Any) -> Any:
        """One Python value, a slice, a struct's field by name, or what `filter` or `take` gives."""
        if isinstance(key, slice):
            rows = range(len(self))[key]
            if rows.step != 1:
                return self.take(rows)
            return Array(self._native.slice(rows.start, rows.start + len(rows)), self._type)
        if isinstance(key, str):
            return self.field(key)
        if _array_types.is_column(key):
            key = array(key)
            return self.filter(key) if pa.types.is_boolean(key.type) else self.take(key)
        row = operator.index(key)
        if not -len(self) <= row < len(self):
            raise IndexError(f"row {row} is out of bounds for {len(self)} rows")
        row %= len(self)
        return self[row : row + 1].to_pylist()[0]

    def take(self, indices: Any) -> Array:
        """The rows at `indices`, in any order and with repeats. A null index gives a null."""
        return Array(self._native.take(_typed_if_null(indices, pa.int64())._native), self._type)

    def filter(self, mask: Any) -> Array:
        """The rows where `mask` is true."""
        return Array(self._native.filter(_typed_if_null(mask, pa.bool_())._native), self._type)

    def field(self, name: str) -> Array:
        """One field of a struct. It is null wherever the struct is."""
        if not pa.types.is_struct(self.type):
            raise TypeError(f"{self.type} has no fields")
        index = _position(self.type, name)
        return Array(self._native.field(index), self.type.field(index).type)

    # Compute.

    def equals(self, other: Any) -> bool:
        """Whether both have the same values and type, however they are stored. Nulls are equal, and so are NaNs."""
        other = array(other)
        return _can_mix([self, other]) and self._native.equals(other._native)

    def is_valid(self) -> Array:
        return Array(self._native.is_valid())

    def is_null(self) -> Array:
        return ~self.is_valid()

    def cast(self, target: Any) -> Array:
        """The values as a pyarrow type. One that does not convert is an error, though a float loses its fraction."""
        empty = array(pa.nulls(0, pa.field("value", target).type))
        if _array_types.is_plain(self.type) and _array_types.is_plain(empty.type):
            return Array(self._native.cast_like(empty._native), empty.type)
        _array_types.check_has_fields(self.type, empty.type)
        return array(self.to_arrow().cast(empty.type))

    def fill_null(self, fill: Any) -> Array:
        """With one value, or the row of another array, in place of each null."""
        filler = self._operand(fill, len(self))
        return _shaped(self._native.fill_null(filler._native), [self, filler])

    def if_else(self, then: Any, otherwise: Any) -> Array:
        """For an array of bools: `then` where it is true, and `otherwise` where it is false or null."""
        # One side lends its type to the other: an array if there is one.
        if _array_types.is_column(otherwise) and not _array_types.is_column(then):
            otherwise = array(otherwise)
            then = otherwise._operand(then, len(self))
        else:
            then = array(then) if _array_types.is_column(then) else _repeated(then, pa.null(), len(self))
            otherwise = then._operand(otherwise, len(self))
        return _shaped(self._native.if_else(then._native, otherwise._native), [then, otherwise])

    def search_sorted(self, values: Any, side: Literal["left", "right"] = "left") -> Any:
        """The row at which a value would be inserted to keep the order, or an array of those for several values.

        The array is assumed to ascend, with any nulls all first or all last.
        """
        rows = Array(self._native.search_sorted(self._operand(values, 1)._native, side))
        return rows[0] if self._is_one_value(values) else rows

    def _is_one_value(self, other: Any) -> bool:
        return not _array_types.is_column(other) or (isinstance(other, list) and _array_types.holds_lists(self.type))

    def _operand(self, other: Any, rows: int) -> Array:
        """The other side of an operation. One value is repeated `rows` times."""
        if _array_types.is_numpy_number(other):
            other = other.item()
        is_builtin = other is None or isinstance(other, bool | int | float | str | bytes)
        if not self._is_one_value(other):
            operand = array(other)
        elif is_builtin and _array_types.is_plain(self.type):
            operand = _shaped(self._native.constant(other, rows), [self])
        else:
            operand = _repeated(other, self.type, rows)
        _check_can_mix([self, operand])
        return operand

    def _compare(self, symbol: str, other: Any) -> Array:
        if symbol not in ("==", "!=") and _array_types.is_opaque(self.type):
            raise TypeError(f"values of {self.type} have no order here")
        return Array(self._native.compare(symbol, self._operand(other, len(self))._native))

    def __eq__(self, other: Any) -> Array:  # type: ignore[override]
        return self._compare("==", other)

    def __ne__(self, other: Any) -> Array:  # type: ignore[override]
        return self._compare("!=", other)

    def __lt__(self, other: Any) -> Array:
        return self._compare("<", other)

    def __le__(self, other: Any) -> Array:
        return self._compare("<=", other)

    def __gt__(self, other: Any) -> Array:
        return self._compare(">", other)

    def __ge__(self, other: Any) -> Array:
        return self._compare(">=", other)

    def __add__(self, other: Any) -> Array:
        return _arithmetic(self, "+", self._operand(other, len(self)))

    def __radd__(self, other: Any) -> Array:
        return _arithmetic(self._operand(other, len(self)), "+", self)

    def __sub__(self, other: Any) -> Array:
        return _arithmetic(self, "-", self._operand(other, len(self)))

    def __rsub__(self, other: Any) -> Array:
        return _arithmetic(self._operand(other, len(self)), "-", self)

    def __mul__(self, other: Any) -> Array:
        return _arithmetic(self, "*", self._operand(other, len(self)))

    def __rmul__(self, other: Any) -> Array:
        return _arithmetic(self._operand(other, len(self)), "*", self)

    def __truediv__(self, other: Any) -> Array:
        return _arithmetic(self, "/", self._operand(other, len(self)))

    def __rtruediv__(self, other: Any) -> Array:
        return _arithmetic(self._operand(other, len(self)), "/", self)

    def __neg__(self) -> Array:
        return self * -1

    def __and__(self, other: Any) -> Array:
        return Array(self._native.and_(self._operand(other, len(self))._native))

    def __or__(self, other: Any) -> Array:
        return Array(self._native.or_(self._operand(other, len(self))._native))

    __rand__ = __and__
    __ror__ = __or__

    def __invert__(self) -> Array:
        return Array(self._native.not_())


def array(values: Any, type: Any = None) -> Array:
    """An array of a list, a numpy array, a pandas or Polars series, or any Arrow array. `type` is a pyarrow type.

    Memory is shared where the layouts agree. A table gives an array of structs, and a numpy matrix one of fixed-size
    lists.
    """
    if isinstance(values, Array):
        return values if type is None else values.cast(type)
    column = _array_types.column(values, None if type is None else pa.field("value", type).type)
    schema = pa.schema([("value", column.type)])
    stored = _extensions.storable(schema)
    batches = [pa.RecordBatch.from_arrays([chunk], schema=schema) for chunk in column.chunks]
    if stored is not schema:
        batches = [_extensions.relabel(batch, stored) for batch in batches]
    return Array(_native.Array(stored, batches), column.type)


def concat(arrays: Iterable[Any]) -> Array:
    """The rows of all `arrays`, one after the other. Those that have the result's type stay compressed."""
    parts = [array(part) for part in arrays]
    _check_can_mix(parts)
    return _shaped(_native.Array.concat([part._native for part in parts]), parts)


def read_array(
    path: Path | Contents,
    columns: Sequence[str] | None = None,
    *,
    storage_options: StorageOptions = None,
    filesystem: Any = None,
) -> Array:
    """A file as an array of structs, with a field for each of `columns`. It stays as compressed as the file is."""
    file = File(path, storage_options=storage_options, filesystem=filesystem)
    schema = file.schema
    positions = list(range(len(schema)))
    if columns is not None:
        positions = [_position(schema, name) for name in names(columns, "columns")]
    kind = pa.struct([schema.field(position) for position in positions])
    return Array(_native.Array.read(file._native, positions), kind)


def write_array(values: Any, path: Target, *, storage_options: StorageOptions = None, filesystem: Any = None) -> None:
    """Writes an array as a file, in the encodings that it has. The fields of a struct without nulls become the columns,
    and any other array the column `value`."""
    table = array(values)
    if not pa.types.is_struct(table.type) or table.null_count > 0:
        table = Array(table._native.as_table("value"), pa.struct([("value", table.type)]))
    if _array_types.contains(table.type, lambda kind: pa.types.is_dictionary(kind) or pa.types.is_union(kind)):
        # The writer learns the order of categories, and the members of a union, from Arrow.
        _writer.write(
            pa.RecordBatch.from_struct_array(table.to_arrow()),
            path,
            storage_options=storage_options,
            filesystem=filesystem,
        )
        return
    storage = Storage(storage_options, filesystem)
    target = storage.target(path)
    table._native.write(target, storage.native, pa.schema(list(table.type)))


def _position(fields: Any, name: str) -> int:
    """Where a schema or a struct type has the field."""
    position: int = fields.get_field_index(name)
    if position < 0:
        raise KeyError(f"there is no {name!r} among {[field.name for field in fields]}")
    return position


def _repeated(value: Any, neighbour: pa.DataType, rows: int) -> Array:
    one_row = array(_array_types.one_row(value, neighbour))
    return Array(one_row._native.repeat(rows), one_row.type)


def _typed_if_null(values: Any, kind: pa.DataType) -> Array:
    """The values, as `kind` if they have no type, as an empty list has none."""
    result = array(values)
    return result.cast(kind) if pa.types.is_null(result.type) else result


def _can_mix(arrays: list[Array]) -> bool:
    kinds = [_array_types.value_type(part.type) for part in arrays if not pa.types.is_null(part.type)]
    return all(kind == kinds[0] for kind in kinds) or not any(_array_types.is_opaque(kind) for kind in kinds)


def _check_can_mix(arrays: list[Array]) -> None:
    if not _can_mix(arrays):
        kinds = " and ".join(dict.fromkeys(str(part.type) for part in arrays))
        raise TypeError(f"{kinds} have no type in common; cast one of them")


def _shaped(result: _native.Array, sources: list[Array]) -> Array:
    """Values that come from `sources`, in the Arrow type of the first of those that can hold them all."""
    for source in sources:
        holds_all = _array_types.is_plain(source.type) or all(
            pa.types.is_null(other.type) or _array_types.value_type(other.type) == _array_types.value_type(source.type)
            for other in sources
        )
        shaped = result.shaped_like(source._native) if holds_all else None
        if shaped is not None and _keys_suffice(Array(shaped, source.type)):
            return Array(shaped, source.type)
    return Array(result)


def _keys_suffice(values: Array) -> bool:
    """Several sources may have more values between them than a dictionary's narrow keys can name."""
    if _array_types.contains(values.type, _array_types.has_narrow_keys):
        try:
            values.to_arrow()
        except ValueError:
            return False
    return True


def _arithmetic(left: Array, symbol: str, right: Array) -> Array:
    if _array_types.is_opaque(left.type) or _array_types.is_opaque(right.type):
        raise TypeError(f"there is no {left.type} {symbol} {right.type}")
    # In Python, integers divide to a float.
    if symbol == "/" and all(pa.types.is_integer(_array_types.value_type(side.type)) for side in (left, right)):
        left = left.cast(pa.float64())
    return Array(left._native.arithmetic(symbol, right._native))
