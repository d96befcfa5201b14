"""Patterns for `LIKE`, from plain text and from the regular expressions that Polars' SQL makes of them."""

from __future__ import annotations

import re

from .values import require

# With this flag a dot matches a line break too, as the wildcards of `LIKE` do.
_DOT_MATCHES_ALL = "(?s)"
_WILDCARDS = {".*": "%", ".": "_"}
# Each of these has a meaning in a regular expression, and stands for itself after a backslash.
_SIGNS = frozenset(r"\.+*?()|[]{}^$")
_TOKEN = re.compile(r"\.\*|\\.|.", re.DOTALL)


def escaped(text: str) -> str:
    """The pattern that matches just this text."""
    return "".join("\\" + letter for letter in text)


def like_pattern(regex: str) -> str:
    """The pattern for the texts in which `regex` finds a match. It may have only letters, wildcards and anchors."""
    has_wildcards = regex.startswith(_DOT_MATCHES_ALL)
    tokens = _TOKEN.findall(regex.removeprefix(_DOT_MATCHES_ALL))
    before = "%"
    if tokens[:1] == ["^"]:
        before = ""
        del tokens[0]
    after = "%"
    if tokens[-1:] == ["$"]:
        after = ""
        del tokens[-1]
    parts = []
    for token in tokens:
        if token in _WILDCARDS:
            require(has_wildcards)
            parts.append(_WILDCARDS[token])
        elif token.startswith("\\"):
            require(token[1:] in _SIGNS)
            parts.append(escaped(token[1:]))
        else:
            require(token not in _SIGNS)
            parts.append(escaped(token))
    return before + "".join(parts) + after
