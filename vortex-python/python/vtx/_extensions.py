"""Dictionaries whose values have an extension type, such as the categories of `pd.cut`.

The native module has no place for the extension type of a dictionary's values. So on the way in it moves to the
metadata of the dictionary's field, and on the way out it moves back.
"""

from __future__ import annotations

import functools
import json
import re
from collections.abc import Callable
from typing import Any

import pyarrow as pa

from . import _native

_NAME = b"ARROW:extension:name"
_PARAMETERS = b"ARROW:extension:metadata"
# The same two for a dictionary's values. `vortex-array/src/arrow/metadata.rs` knows them too.
_VALUES_NAME = b"vtx:dictionary:" + _NAME
_VALUES_PARAMETERS = b"vtx:dictionary:" + _PARAMETERS
# In the metadata of a schema that has such a field, so that reading any other costs no walk through its fields.
_MARK = b"vtx:dictionary:extensions"
# The pandas dtype that builds a categorical of such a dictionary, which pyarrow cannot.
_CATEGORY_DTYPE = "vtx.category"
_HAS_PARAMETERS = re.compile(r"(\w+[<(]|fixed_size_binary).*\[pyarrow\]$")


class _Relabelled:
    """A batch under another schema of the same layout. pyarrow has no cast for that, but the C interface does it."""

    def __init__(self, batch: pa.RecordBatch, schema: pa.Schema) -> None:
        self._batch = batch
        self._schema = schema

    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]:
        _, array = self._batch.__arrow_c_array__()
        return self._schema.__arrow_c_schema__(), array


class _Reimported:
    """A field that goes through the C interface, where pyarrow looks up the extension types that metadata names."""

    def __init__(self, field: pa.Field) -> None:
        self.__arrow_c_schema__ = field.__arrow_c_schema__


def relabel(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """The batch under a schema that differs only in extension types and metadata. Nothing is copied."""
    return pa.record_batch(_Relabelled(batch, schema))


def _map_fields(field: pa.Field, change: Callable[[pa.Field], pa.Field]) -> pa.Field:
    """The field with `change` applied to it, and to every field below it."""
    kind = field.type
    if isinstance(kind, pa.BaseExtensionType) or kind.num_fields == 0:
        return change(field)
    children = [_map_fields(kind.field(index), change) for index in range(kind.num_fields)]
    return change(field.with_type(with_children(kind, children)))


def with_children(kind: pa.DataType, children: list[pa.Field]) -> pa.DataType:
    if pa.types.is_struct(kind):
        return pa.struct(children)
    if pa.types.is_union(kind):
        return pa.union(children, kind.mode, kind.type_codes)
    if pa.types.is_run_end_encoded(kind):
        # pyarrow makes the fields of runs itself, so their metadata is lost.
        return kind
    (child,) = children
    if pa.types.is_map(kind):
        key, value = child.type
        return pa.map_(key, value, kind.keys_sorted)
    if pa.types.is_fixed_size_list(kind):
        return pa.list_(child, kind.list_size)
    if pa.types.is_large_list(kind):
        return pa.large_list(child)
    if pa.types.is_list_view(kind):
        return pa.list_view(child)
    if pa.types.is_large_list_view(kind):
        return pa.large_list_view(child)
    return pa.list_(child)


def _with_values(field: pa.Field, values: pa.DataType) -> pa.Field:
    return field.with_type(pa.dictionary(field.type.index_type, values, field.type.ordered))


def _has_extension_values(field: pa.Field) -> bool:
    return bool(pa.types.is_dictionary(field.type)) and isinstance(field.type.value_type, pa.BaseExtensionType)


def _replace_numpy_types(metadata: dict[bytes, bytes], numpy_types: dict[str, str]) -> None:
    """Changes what the pandas metadata says of these columns. pyarrow picks the pandas dtype by it."""
    if b"pandas" not in metadata or not numpy_types:
        return
    description = json.loads(metadata[b"pandas"])
    for column in description["columns"]:
        column["numpy_type"] = numpy_types.get(column["field_name"], column["numpy_type"])
    metadata[b"pandas"] = json.dumps(description).encode()


def _note_extension(field: pa.Field) -> pa.Field:
    if not _has_extension_values(field):
        return field
    values = field.type.value_type
    # Only the C interface shows the parameters of the extension types that are built into pyarrow.
    pairs = _native.field_metadata(pa.field("values", values))
    noted = {_VALUES_NAME: pairs[_NAME.decode()], _VALUES_PARAMETERS: pairs.get(_PARAMETERS.decode(), "")}
    return _with_values(field, values.storage_type).with_metadata((field.metadata or {}) | noted)


def _check_is_text(metadata: dict[bytes, bytes] | None) -> None:
    """pyarrow takes any bytes as metadata, where Arrow's format and the native module take only UTF-8."""
    for key, value in (metadata or {}).items():
        try:
            key.decode(), value.decode()
        except UnicodeDecodeError:
            raise ValueError(f"the schema's metadata {key!r} is not UTF-8; encode it, say in Base64") from None


def storable(schema: pa.Schema) -> pa.Schema:
    """The schema that the native module is given. It is `schema` itself if no dictionary has extension values."""
    _check_is_text(schema.metadata)
    # This search is much quicker than a walk through a wide schema.
    if _NAME not in schema.serialize().to_pybytes():
        return schema
    fields = [_map_fields(field, _note_extension) for field in schema]
    if all(new.type == old.type for new, old in zip(fields, schema, strict=True)):
        return schema
    metadata = (schema.metadata or {}) | {_MARK: b""}
    # A table that was read names our own dtype, which means nothing to other readers.
    codes = {field.name: str(field.type.index_type) for field in schema if _has_extension_values(field)}
    _replace_numpy_types(metadata, codes)
    return pa.schema(fields, metadata)


def _restore_extension(field: pa.Field) -> pa.Field:
    metadata = field.metadata or {}
    if _VALUES_NAME not in metadata or not pa.types.is_dictionary(field.type):
        return field
    extension = {_NAME: metadata.pop(_VALUES_NAME), _PARAMETERS: metadata.pop(_VALUES_PARAMETERS, b"")}
    values = pa.field(_Reimported(pa.field("values", field.type.value_type, metadata=extension))).type
    if not isinstance(values, pa.BaseExtensionType):
        # The type is not registered. The note stays, so that it is kept if the table is written again.
        return field
    return _with_values(field, values).with_metadata(metadata)


@functools.cache
def _register_with_pandas() -> bool:
    """Makes pyarrow know pandas' extension types, and pandas our dtype. False means that there is no pandas."""
    try:
        import pandas as pd
        import pandas.core.arrays.arrow.extension_types  # noqa: F401
    except ImportError:
        return False

    class CategoryDtype(pd.api.extensions.ExtensionDtype):
        """No array has this dtype: pyarrow only asks it to convert a column."""

        name = _CATEGORY_DTYPE
        type = object

        def __from_arrow__(self, column: pa.Array | pa.ChunkedArray) -> Any:
            chunks = column.chunks if isinstance(column, pa.ChunkedArray) else [column]
            dtype = column.type.value_type.to_pandas_dtype()
            pieces = []
            for chunk in chunks or [pa.nulls(0, column.type)]:
                codes = chunk.indices.cast(pa.int64()).fill_null(-1).to_numpy()
                categories = pd.Index(dtype.__from_arrow__(chunk.dictionary))
                pieces.append(pd.Categorical.from_codes(codes, categories, ordered=column.type.ordered))
            return pd.api.types.union_categoricals(pieces)

    pd.api.extensions.register_extension_dtype(CategoryDtype)
    return True


def _unreadable_dtypes(description: bytes) -> dict[str, str]:
    """pandas notes an `ArrowDtype` as text, and fails to read the table if that has parameters, as a list's does."""
    if b"[pyarrow]" not in description:
        return {}
    columns = json.loads(description)["columns"]
    return {own["field_name"]: "object" for own in columns if _HAS_PARAMETERS.match(own["numpy_type"])}


def _restored_schema(schema: pa.Schema) -> pa.Schema:
    metadata = schema.metadata or {}
    description = metadata.get(b"pandas", b"")
    if unreadable := _unreadable_dtypes(description):
        _replace_numpy_types(metadata, unreadable)
        schema = schema.with_metadata(metadata)
    # pyarrow converts an index of these two only if their types are registered, which pandas does when it writes one.
    needs_pandas_types = b'"period[' in description or b'"interval[' in description
    if _MARK not in metadata and not needs_pandas_types:
        return schema
    has_pandas = b"pandas." in schema.serialize().to_pybytes() and _register_with_pandas()
    fields = [_map_fields(pa.field(_Reimported(field)), _restore_extension) for field in schema]
    categoricals = [
        field.name
        for field in fields
        if has_pandas and _has_extension_values(field) and field.type.value_type.extension_name.startswith("pandas.")
    ]
    _replace_numpy_types(metadata, dict.fromkeys(categoricals, _CATEGORY_DTYPE))
    metadata.pop(_MARK, None)
    return pa.schema(fields, metadata)


def restored(data: pa.Schema | pa.Table | pa.RecordBatchReader) -> Any:
    """What the native module read, with the extension types that were written. Most often it is `data` itself."""
    stored = data if isinstance(data, pa.Schema) else data.schema
    schema = _restored_schema(stored)
    if schema is stored:
        return data
    if isinstance(data, pa.Schema):
        return schema
    if isinstance(data, pa.Table):
        return pa.Table.from_batches([relabel(batch, schema) for batch in data.to_batches()], schema)
    return pa.RecordBatchReader.from_batches(schema, (relabel(batch, schema) for batch in data))
