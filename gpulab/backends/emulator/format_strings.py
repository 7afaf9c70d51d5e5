"""The syntax of printf's first argument."""

import re

CONVERSION = re.compile(
    r"%(?P<flags>[-+ #0]*(?:\d{1,4}|\*)?(?:\.(?:\d{1,4}|\*)?)?)(?P<size>hh|h|ll|l|z|j|t|L)?"
    r"(?P<kind>[diuxXocspeEfFgGaA%])"
)


def conversions(template: str) -> list[tuple[str, str]]:
    """The flags and the letter of each that takes an argument."""
    found = CONVERSION.finditer(template)
    return [(each["flags"], each["kind"]) for each in found if each["kind"] != "%"]
