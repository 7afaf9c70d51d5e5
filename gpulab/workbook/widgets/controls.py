"""Sliders and menus, as plain data. `controls.js` shows them, and sends back the chosen text."""

import operator
from collections.abc import Sequence
from typing import Any

from gpulab.errors import ArgumentError


class Control:
    def __init__(self, label: str, value: Any) -> None:
        self.label, self.value = label, value
        self.is_hidden = False

    def validate(self, value: Any) -> Any:
        """The control's own value for one given in Python, or for a text from the browser."""
        raise NotImplementedError

    def as_json(self) -> dict[str, Any]:
        return {"label": self.label, "text": str(self.value), "hidden": self.is_hidden}


class Menu(Control):
    kind = "menu"

    def __init__(self, label: str, options: Sequence[Any]) -> None:
        super().__init__(label, options[0] if options else None)
        self.options = list(options)

    def validate(self, value: Any) -> Any:
        for option in self.options:
            if str(option).replace(" ", "") == str(value).replace(" ", ""):
                return option
        if not isinstance(value, str) and value in self.options:
            return self.options[self.options.index(value)]
        raise ArgumentError(f"{self.label} can be {self.options}, not {value!r}.")

    def as_json(self) -> dict[str, Any]:
        return {**super().as_json(), "kind": self.kind, "options": list(map(str, self.options))}


class OptionSlider(Menu):
    """Moves through a list of values."""

    kind = "slider"


class Slider(Control):
    """Moves through the integers from `low` to `high`."""

    def __init__(self, label: str, value: int, low: int, high: int) -> None:
        super().__init__(label, value)
        self.low, self.high = low, high

    def validate(self, value: Any) -> int:
        number = _integer(value)
        if number is None or not self.low <= number <= self.high:
            raise ArgumentError(f"{self.label} can be {self.low} to {self.high}, not {value!r}.")
        return number

    def as_json(self) -> dict[str, Any]:
        return {**super().as_json(), "kind": "slider", "low": self.low, "high": self.high}


class SizeSlider(Slider):
    """Also takes a size beyond `high`, and then stretches to it."""

    def validate(self, value: Any) -> int:
        number = _integer(value)
        if number is None or number < 1:
            raise ArgumentError(f"{self.label} needs a positive integer, not {value!r}.")
        return number

    def as_json(self) -> dict[str, Any]:
        return {**super().as_json(), "high": max(self.high, self.value)}


def _integer(value: Any) -> int | None:
    try:
        return int(value.replace(",", "")) if isinstance(value, str) else operator.index(value)
    except (TypeError, ValueError):
        return None
