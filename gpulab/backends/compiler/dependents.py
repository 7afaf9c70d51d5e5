"""Takes a declaration out of device code, together with all that depends on it."""

import re
from dataclasses import replace

from gpulab.backends.compiler.declarations import Declaration
from gpulab.backends.compiler.device_code import DeviceCode
from gpulab.backends.compiler.host_code import File, closure, macros_in, users_of
from gpulab.backends.compiler.tokens import blank


def without(code: DeviceCode, header: str, line: int) -> tuple[DeviceCode, set[str]]:
    """The code less what is declared on that line, and the names of the kernels that this costs."""
    files = {name: File(text, code.headers) for name, text in code.headers.items()}
    macros = macros_in(token for file in files.values() for token in file.tokens)
    statement_macros = {name for name, body in macros.items() if body[-1:] in (["}"], [";"])}
    for file in files.values():
        file.parse(statement_macros | {*files})
    macros_with = users_of(macros)
    kernel_words = closure(["__global__"], macros_with)

    # The first line of a header is its #line directive, so the user's lines count from 0 here.
    lines = code.headers[header].split("\n")
    start = sum(len(each) + 1 for each in lines[:line])
    end = start + len(lines[line])
    waiting = [x for x in files[header].declarations if x.span[0] < end and start < x.span[1]]
    remaining = {each for file in files.values() for each in file.declarations} - {*waiting}
    kernels = set()
    while waiting:
        gone = waiting.pop()
        if is_kernel := not kernel_words.isdisjoint(gone.words):
            kernels.add(gone.qualified_name)
        through_macros = closure(gone.declared_names, macros_with) - gone.declared_names
        users = {x for x in remaining if x.mentions & through_macros or _uses(x, gone, is_kernel)}
        remaining -= users
        waiting += users

    headers = {}
    for name, file in files.items():
        characters = list(file.text)
        for start, end in (each.span for each in file.declarations if each not in remaining):
            characters[start:end] = blank(file.text[start:end])
        for token in (each for each in file.tokens if each.kind == "directive"):
            characters[token.start : token.end] = token.text
        headers[name] = "".join(characters)
    return replace(code, headers=headers), kernels


def _uses(user: Declaration, used: Declaration, is_kernel: bool) -> bool:
    """A function's overloads go with it, or a call might silently choose another."""
    names = used.declared_names & user.mentions - {"operator"}
    if is_kernel:
        return user.qualified_name == used.qualified_name
    if used.function_name:  # a local variable may have the same name
        return any(re.search(rf"\b{name} [(<]|[&=] {name}\b", user.spelled) for name in names)
    return bool(names)
