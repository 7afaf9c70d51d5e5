"""What a compiler is given: a short main text, and the user's files as headers in memory."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from gpulab.backends.compiler import cache
from gpulab.backends.compiler.declarations import BadBrackets


@dataclass(frozen=True)
class DeviceCode:
    main: str
    headers: dict[str, str]  # the text for each name in an #include
    # Where `__has_include(MACRO)` looks. Nothing else makes a compiler look at the user's disk.
    folders: list[Path] = field(default_factory=list)
    host_names: set[str] = field(default_factory=set)  # what was left out, to explain its absence
    used_names: set[str] = field(default_factory=set)  # all that the code which is left mentions
    templates: set[str] = field(default_factory=set)  # kernels that wait for template arguments
    variables: set[str] = field(default_factory=set)  # the names of device variables
    bad_brackets: tuple[str, BadBrackets] | None = None  # with the text that they are in

    def edited(self, edit: Callable[[str], str]) -> "DeviceCode":
        headers = {name: edit(text) for name, text in self.headers.items()}
        return replace(self, main=edit(self.main), headers=headers)

    def find_all(self, pattern: str) -> list[str]:
        texts = (self.main, *self.headers.values())
        return [found for text in texts for found in re.findall(pattern, text)]

    def cached(self, key: list[str], build: Callable[[], dict[str, str]]) -> dict[str, str]:
        """What `build` makes of this code. Every header is in the key, so no change is missed."""
        if self.folders:
            return build()
        return cache.cached([self.main, json.dumps(self.headers), *key], build)
