"""Other libraries' filters, as the trees that the native module takes.

The caller's meaning holds. A term whose meaning we cannot match is left out, and stays with the library that it came
from. One that differs only for extreme values lets the rows that have those pass, for the library to decide.
"""

from .of_polars import from_polars
from .of_pyarrow import apply, columns_of, from_pyarrow, is_expression, project, verdicts
from .values import Tree

__all__ = ["Tree", "apply", "columns_of", "from_polars", "from_pyarrow", "is_expression", "project", "verdicts"]
