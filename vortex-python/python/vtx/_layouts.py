"""Arrow's newer layouts as its plain ones, since pyarrow has few kernels for them."""

from __future__ import annotations

import pyarrow as pa

from . import _native
from ._extensions import with_children

T = pa.types


def plain_schema(schema: pa.Schema) -> pa.Schema:
    """Columns of the same values, without views, runs, or dictionaries inside other types."""
    return pa.schema(map(plain_column, schema), schema.metadata)


def plain_column(field: pa.Field) -> pa.Field:
    kind = field.type
    if T.is_dictionary(kind):
        return field.with_type(pa.dictionary(kind.index_type, _plain_type(kind.value_type), kind.ordered))
    return _plain_field(field)


def _plain_field(field: pa.Field) -> pa.Field:
    if not isinstance(field.type, pa.BaseExtensionType):
        return field.with_type(_plain_type(field.type))
    storage = _plain_type(field.type.storage_type)
    if storage == field.type.storage_type:
        return field
    return field.with_type(storage).with_metadata(_native.field_metadata(field))


def _plain_type(kind: pa.DataType) -> pa.DataType:
    if T.is_string_view(kind):
        return pa.large_string()
    if T.is_binary_view(kind):
        return pa.large_binary()
    if T.is_dictionary(kind) or T.is_run_end_encoded(kind):
        return _plain_type(kind.value_type)
    if T.is_list_view(kind) or T.is_large_list_view(kind):
        return pa.large_list(_plain_field(kind.value_field))
    # The members of a union cannot be cast.
    if kind.num_fields == 0 or T.is_union(kind) or isinstance(kind, pa.BaseExtensionType):
        return kind
    return with_children(kind, [_plain_field(kind.field(index)) for index in range(kind.num_fields)])
