"""The one exception that is ours. All others are Python's own."""


class ColumnNotFoundError(KeyError, ValueError):
    """No column has this name. pandas and pyarrow raise either base for that, so it is caught as both."""

    __module__ = "vtx"

    def __str__(self) -> str:
        # A `KeyError` would put the message in quotes.
        return ValueError.__str__(self)


def no_such_column(name: str, names: list[str]) -> ColumnNotFoundError:
    return ColumnNotFoundError(f"the table has no column {name!r}; it has {', '.join(names)}")
