"""pyarrow's expressions as our trees."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from .. import _native
from .._extensions import relabel
from .._layouts import plain_column, plain_schema
from .._native import MAX_DEPTH
from . import conditions, functions, numbers, times
from .values import (
    MAX_PUSHED_DEPTH,
    Inexact,
    T,
    Tree,
    Value,
    column,
    constant,
    family,
    literal,
    pushed,
    require,
    unordered,
)

# The `null_matching_behavior`s MATCH and SKIP. With no null among the values, both make a null row false.
_NULL_IS_NOT_IN = (0, 1)
# The `stop` of a slice that has none.
_NO_STOP = 2**63 - 1

_JUNCTIONS = {"and_kleene": "and", "or_kleene": "or"}
_COMPARISONS = {"equal": "=", "not_equal": "<>", "less": "<", "less_equal": "<=", "greater": ">", "greater_equal": ">="}
_SEARCHES = {"starts_with": "starts_with", "ends_with": "ends_with", "match_substring": "contains"}
_OPERATORS = {"add": "+", "subtract": "-", "multiply": "*"}
_SIGNS = {"negate": "-", "abs": "abs"}
_EXTREMES = {"min_element_wise": "least", "max_element_wise": "greatest"}
_CASES = {"utf8_lower": "lower", "ascii_lower": "lower", "utf8_upper": "upper", "ascii_upper": "upper"}
_TRIMS = {"utf8_trim": "trim", "utf8_ltrim": "ltrim", "utf8_rtrim": "rtrim"}
_FIELDS = {name: name for name in ("year", "quarter", "month", "day", "hour", "minute", "second")}
_FIELDS |= {"iso_week": "week", "day_of_year": "doy"}
# By their numbers in `CalendarUnit`.
_PERIODS = {3: "second", 4: "minute", 5: "hour", 6: "day", 7: "week", 8: "month", 9: "quarter", 10: "year"}


@dataclass
class _Call:
    """A call of one of pyarrow's functions. Its arguments are calls, columns and literals."""

    name: str
    arguments: list[Any] = field(default_factory=list)
    options: Any = None
    # The most ANDs, ORs and NOTs that lie around one another within the arguments.
    inner_depth: int = 0

    def option(self, name: str, default: Any = None) -> Any:
        """A call that has only default options may have none at all."""
        return default if self.options is None else self.options[name].as_py()

    def add_call(self, call: _Call) -> None:
        depth = call.inner_depth
        if call.name in _JUNCTIONS and call.name == self.name:
            # A chain stays flat. It mostly grows on the left, where the list is taken over and not copied.
            self.arguments = self.arguments + call.arguments if self.arguments else call.arguments
        else:
            self.arguments.append(call)
            if call.name in _JUNCTIONS or call.name == "invert":
                depth += 1
        if depth > MAX_DEPTH:
            raise ValueError(f"a filter may be nested at most {MAX_DEPTH} deep")
        self.inner_depth = max(self.inner_depth, depth)


def _parse(expression: Any) -> tuple[Any, list[str]]:
    """The root of a pyarrow expression, and the columns that it names.

    pyarrow shows the inside of an expression only in its pickled form: a batch of literals, and a list of steps.
    """
    file = pa.ipc.open_file(expression.__reduce__()[1][0])
    literals = file.get_batch(0)
    steps = iter(_native.metadata_pairs(file.schema.serialize().to_pybytes()))
    open_calls = [_Call("")]
    columns = []
    for step, text in steps:
        if step == "call":
            open_calls.append(_Call(text))
        elif step == "end":
            finished = open_calls.pop()
            open_calls[-1].add_call(finished)
        elif step == "options":
            open_calls[-1].options = literals.column(int(text))[0]
        elif step == "literal":
            open_calls[-1].arguments.append(("literal", literals.column(int(text))))
        else:
            # A nested field gives the length of its path, and then a step for each name.
            path = [text] if step == "field_ref" else [next(steps)[1] for _ in range(int(text))]
            columns.append(path[0])
            open_calls[-1].arguments.append(("column", path))
    return open_calls[0].arguments[0], list(dict.fromkeys(columns))


def _convert(node: Any, schema: pa.Schema, depth: int = 0) -> Value:
    if not isinstance(node, _Call):
        return column(node[1], schema) if node[0] == "column" else literal(node[1])
    require(depth <= MAX_PUSHED_DEPTH)
    inputs = [_convert(argument, schema, depth + 1) for argument in node.arguments]
    for convert in (_condition, _arithmetic, _of_text, _of_time, _choice):
        if result := convert(node, inputs):
            return result
    raise Inexact


def _result_type(call: _Call, inputs: list[Value]) -> pa.DataType:
    """Asks pyarrow, which narrows a literal by its value. It also refuses the types that it has no kernel for."""
    import pyarrow.compute as pc
    import pyarrow.dataset as ds

    fields = []
    arguments = []
    for position, value in enumerate(inputs):
        if value.is_literal:
            arguments.append(pc.scalar(value.tree[1][0]))
        else:
            fields.append(plain_column(pa.field(str(position), value.type)))
            arguments.append(pc.field(str(position)))
    try:
        result = pc.Expression._call(call.name, arguments)
        nothing = ds.InMemoryDataset([], pa.schema(fields))
        return nothing.scanner(columns={"result": result}).projected_schema.field(0).type
    except pa.ArrowException:
        raise Inexact from None


def _condition(call: _Call, inputs: list[Value]) -> Value | None:
    subject = inputs[0]
    if call.name in _JUNCTIONS:
        return conditions.logic(_JUNCTIONS[call.name], inputs)
    if call.name == "invert":
        return conditions.logic("not", inputs)
    if call.name in _COMPARISONS:
        return conditions.compare(_COMPARISONS[call.name], *inputs)
    if call.name == "is_valid":
        return conditions.is_valid(subject)
    if call.name == "is_null" and not call.option("nan_is_null"):
        return conditions.is_null(subject)
    if call.name == "is_nan" and family(subject.type) == "float":
        return conditions.condition(("not", ("<=", subject.tree, constant(float("inf")))), [subject])
    # pyarrow looks floats up by their bits.
    if call.name == "is_in" and family(unordered(subject).type) != "float" and not subject.is_literal:
        subject = unordered(subject)
        values = conditions.as_dates(call.options["value_set"].values, subject.type)
        require(values.null_count == 0 and call.option("null_matching_behavior") in _NULL_IS_NOT_IN)
        require(family(values.type) == family(subject.type))
        return conditions.logic("and", [conditions.is_in(subject, values), conditions.is_valid(subject)])
    return None


def _arithmetic(call: _Call, inputs: list[Value]) -> Value | None:
    name = call.name.removesuffix("_checked")
    if name in _OPERATORS:
        return _operator(_OPERATORS[name], call, *inputs)
    if name in ("divide", "remainder", "modulo"):
        left, right = inputs
        kind = _result_type(call, inputs)
        if name == "modulo":
            return numbers.divide_down("%", left, right, kind)
        if name == "remainder":
            return numbers.divide("%", left, right, kind)
        return numbers.divide("/" if T.is_floating(kind) else "//", left, right, kind)
    if name in _SIGNS:
        return numbers.change_sign(_SIGNS[name], *inputs)
    if name in ("floor", "ceil"):
        return numbers.to_whole(name, *inputs)
    if name == "round" and call.option("ndigits", 0) == 0:
        return numbers.rounded(*inputs)
    return None


def _operator(op: str, call: _Call, left: Value, right: Value) -> Value:
    # pyarrow regroups a chain of sums or of products, which changes what is rounded and what overflows.
    is_chain = any(isinstance(argument, _Call) and argument.name == call.name for argument in call.arguments)
    require(op == "-" or not is_chain)
    kind = _result_type(call, [left, right])
    if T.is_timestamp(kind):
        return times.shift(op, left, right, kind)
    if T.is_decimal(kind):
        return numbers.decimal(op, left, right, kind)
    if call.name.endswith("_checked"):
        return numbers.checked(op, left, right, kind)
    return numbers.wrapping(op, left, right, kind)


def _of_text(call: _Call, inputs: list[Value]) -> Value | None:
    text = inputs[0]
    if call.name in _SEARCHES and not call.option("ignore_case"):
        return conditions.search(_SEARCHES[call.name], text, _text_option(call, "pattern"))
    if call.name == "utf8_length":
        return functions.characters(text, _result_type(call, inputs))
    if call.name in _CASES:
        return functions.change_case(_CASES[call.name], text)
    if call.name in _TRIMS:
        return functions.trim(_TRIMS[call.name], text, _text_option(call, "characters"))
    if call.name == "utf8_slice_codeunits" and call.option("step") == 1:
        start = call.option("start")
        stop = call.option("stop")
        return functions.substring(text, start, None if stop == _NO_STOP else stop - start)
    return None


def _text_option(call: _Call, name: str) -> str:
    """Some releases give it as bytes, and any lets it hold those."""
    try:
        return str(call.options[name].as_buffer(), "utf-8")
    except UnicodeDecodeError:
        raise Inexact from None


def _of_time(call: _Call, inputs: list[Value]) -> Value | None:
    if call.name in _FIELDS:
        return times.field(_FIELDS[call.name], inputs[0], pa.int64())
    if call.name == "floor_temporal" and call.option("multiple") == 1:
        require(call.option("week_starts_monday") and not call.option("calendar_based_origin"))
        return times.truncate(_PERIODS[call.option("unit")], inputs[0])
    return None


def _choice(call: _Call, inputs: list[Value]) -> Value | None:
    """Casts, and the functions that give one of their arguments or look into a list."""
    if call.name == "cast":
        return functions.cast(inputs[0], call.options["to_type"].type)
    if call.name == "coalesce":
        return functions.coalesce(inputs, _result_type(call, inputs))
    if call.name in _EXTREMES and call.option("skip_nulls", True):
        return functions.extreme(_EXTREMES[call.name], inputs, _result_type(call, inputs))
    if call.name == "if_else":
        test, if_true, if_false = inputs
        return functions.null_with(test, functions.choose(test, if_true, if_false, _result_type(call, inputs)))
    if call.name == "list_value_length":
        return functions.list_length(inputs[0], _result_type(call, inputs))
    if call.name == "list_element" and T.is_integer(inputs[1].type) and inputs[1].constant >= 0:
        return functions.element(inputs[0], inputs[1].constant)
    return None


def is_expression(value: Any) -> bool:
    """By name, since `pyarrow.compute` is slow to import."""
    return type(value).__name__ == "Expression"


def columns_of(expressions: Iterable[Any], schema: pa.Schema) -> list[str]:
    """The columns that pyarrow needs to compute `expressions`."""
    try:
        return list(dict.fromkeys(name for expression in expressions for name in _parse(expression)[1]))
    except pa.ArrowNotImplementedError:  # one names a column by position
        return list(schema.names)


def project(expressions: Mapping[str, Any], batches: pa.RecordBatchReader) -> pa.RecordBatchReader:
    """The columns that pyarrow computes from each batch."""
    import pyarrow.dataset as ds

    def scanner(source: list[pa.RecordBatch]) -> Any:
        return ds.InMemoryDataset(source, batches.schema).scanner(columns=dict(expressions), use_threads=False)

    results = (result for batch in batches for result in scanner([batch]).to_batches())
    return pa.RecordBatchReader.from_batches(scanner([]).projected_schema, results)


def from_pyarrow(expression: Any, schema: pa.Schema) -> tuple[Tree | None, bool, list[str]]:
    """A tree that keeps at least the expression's rows, whether it keeps just those, and the columns that it names."""
    if not is_expression(expression):
        raise TypeError(f"a filter is a SQL string or a pyarrow expression, not {type(expression).__name__}")
    try:
        root, columns = _parse(expression)
    except pa.ArrowNotImplementedError:  # it names a column by position
        return None, False, schema.names
    terms = root.arguments if isinstance(root, _Call) and root.name == "and_kleene" else [root]
    tree, is_exact = pushed(terms, lambda term: _convert(term, schema))
    if tree is not None:
        tree = ("ieee", tree)
    return tree, is_exact, columns


def verdicts(expression: Any, batch: pa.RecordBatch) -> pa.Array:
    """What pyarrow says of each row. It sees the columns in layouts that it can test."""
    import pyarrow.dataset as ds

    plain = plain_schema(batch.schema)
    tested = batch if plain.equals(batch.schema) else _native.cast_rows(batch, plain)
    return ds.dataset(tested).to_table(columns={"keep": expression}, use_threads=False)["keep"].combine_chunks()


def apply(expression: Any, batch: pa.RecordBatch, columns: list[str]) -> pa.RecordBatch:
    """The rows that pyarrow keeps. It sees the `columns` that the expression names."""
    keep = verdicts(expression, batch.select(columns))
    return relabel(_native.filter_rows(batch, keep), batch.schema)
