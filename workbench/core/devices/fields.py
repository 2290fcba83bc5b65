"""Reading parsed JSON so that every complaint names the key."""

import reprlib
from collections.abc import Collection
from dataclasses import dataclass
from typing import NoReturn

from ..errors import DeviceError

_LARGEST_INTEGER = 2**64 - 1


@dataclass(frozen=True)
class Field:
    """A value of a stored topology, and the path that leads to it."""

    value: object
    path: str = ""

    def refuse(self, expected: str) -> NoReturn:
        found = f"{self.path or 'the whole text'} is {reprlib.repr(self.value)}"
        raise DeviceError(f"The topology is damaged: {found}.\nIt must be {expected}.")

    def members(self) -> dict[str, "Field"]:
        if not isinstance(self.value, dict):
            self.refuse("an object")
        prefix = f"{self.path}." if self.path else ""
        return {Field(k, f"a key of {self.path}").text(): Field(v, prefix + k) for k, v in self.value.items()}

    def __getitem__(self, key: str) -> "Field":
        if not isinstance(self.value, dict):
            self.refuse("an object")
        if key not in self.value:
            raise DeviceError(
                f'The topology is damaged: {self.path or "it"} lacks the key "{key}".\n'
                "Add the key, or save the topology again."
            )
        return Field(self.value[key], f"{self.path}.{key}" if self.path else key)

    def entries(self) -> list["Field"]:
        if not isinstance(self.value, list):
            self.refuse("a list")
        return [Field(value, f"{self.path}[{index}]") for index, value in enumerate(self.value)]

    def text(self) -> str:
        # JSON can spell half of a surrogate pair, which can be neither printed nor sent.
        if not isinstance(self.value, str) or self.value.encode(errors="replace").decode() != self.value:
            self.refuse("text")
        return self.value

    def choice(self, choices: Collection[str]) -> str:
        if self.text() not in choices:
            self.refuse("one of " + ", ".join(map(repr, choices)))
        return self.text()

    def flag(self) -> bool:
        if not isinstance(self.value, bool):
            self.refuse("true or false")
        return self.value

    def count(self, most: int = _LARGEST_INTEGER) -> int:
        if type(self.value) is not int or not 0 <= self.value <= most:
            self.refuse(f"a whole number from 0 to {most:,}")
        return self.value
