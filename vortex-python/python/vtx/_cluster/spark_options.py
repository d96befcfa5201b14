"""The options of a read or a write, which Spark passes as text under lowercase names."""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping


class Options:
    def __init__(self, given: Mapping[str, str], known: Collection[str]) -> None:
        self._given = {name.lower(): text for name, text in given.items()}
        unknown = self._given.keys() - {name.lower() for name in known}
        if any(name.startswith("storage_options") for name in unknown):
            raise ValueError("give storage_options to vtx.spark.register, since Spark shows options in its plans")
        if unknown:
            raise ValueError(f"there is no option {min(unknown)!r} here; the options are {', '.join(known)}")

    def text(self, name: str) -> str | None:
        return self._given.get(name.lower())

    def choice(self, name: str, choices: list[str]) -> str:
        """The first is the default."""
        text = self._given.get(name.lower(), choices[0]).lower()
        if text not in choices:
            raise ValueError(f"the option {name} is {' or '.join(choices)}, not {text!r}")
        return text

    def flag(self, name: str) -> bool:
        return self.choice(name, ["false", "true"]) == "true"

    def count(self, name: str) -> int | None:
        text = self.text(name)
        if text is None:
            return None
        if not text.isdecimal() or int(text) < 1:
            raise ValueError(f"the option {name} is a whole number above 0, not {text!r}")
        return int(text)

    def names(self, name: str) -> list[str]:
        """Separated by commas, or a JSON list."""
        text = (self.text(name) or "").strip()
        if not text.startswith("["):
            return [part.strip() for part in text.split(",")] if text else []
        try:
            listed = json.loads(text)
        except ValueError:
            listed = [None]
        if not all(isinstance(item, str) for item in listed):
            raise ValueError(f'the option {name} is like a,b or ["a", "b"], not {text}')
        return list(listed)
