"""Decides whether a source can do without a header that is not there, such as GL/gl.h."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from gpulab.backends.compiler.device_code import DeviceCode
from gpulab.backends.compiler.tokens import plain, tokenize

# A GPU's compiler has these. On the emulator, only the kernels that use them are refused.
_DEVICE_LIBRARY = re.compile(r"(cub|cuda|thrust)/|cuda_|curand_")
# In a compiler's log, the warning that one is left out
LEFT_OUT = re.compile(r"there is no header file ([^\"\n]*), so it is left out")


@dataclass(frozen=True)
class ForeignInclude:
    """An #include of something that is not among the user's files. It may be the compiler's."""

    quoted: str  # with its <> or ""
    label: str  # of the file that has the line
    line: int
    may_be_the_compilers: bool

    def header(self, problem: str | None = None) -> str:
        """If the file is not there, this warns, or with a `problem` fails."""
        name = self.quoted[1:-1]
        kind, ending = ("warning", ", so it is left out") if problem is None else ("error", problem)
        report = f'#line {self.line} "{self.label}"\n'
        report += f'#{kind} "there is no header file {name}{ending}"\n'
        if not self.may_be_the_compilers:
            return report
        # In quotes, NVRTC would try the working folder too.
        return f"#if __has_include(<{name}>)\n#include <{name}>\n#else\n{report}#endif\n"


def required(
    includes: dict[ForeignInclude, str], code: DeviceCode, defines: Collection[str]
) -> dict[str, str]:
    """Failing headers for the includes whose absence might change `code` without any error."""
    headers = {}
    is_own = any(each.quoted.startswith('"') for each in includes)
    settings = sorted(_settings(code) - {*defines}) if is_own else []
    for include, header in includes.items():
        if _DEVICE_LIBRARY.match(include.quoted[1:]) and include.quoted.startswith("<"):
            continue
        if header in code.used_names or not code.host_names:
            headers[header] = include.header("")
        elif settings and include.quoted.startswith('"'):
            headers[header] = include.header(f", which may set {settings[0]} for the kernels")
    return headers


def _settings(code: DeviceCode) -> set[str]:
    """The macros that an #if around device code tests, unless the source itself settles them."""
    tested: set[str] = set()
    for text in code.headers.values():
        conditions: list[list[str]] = []
        for token in tokenize(text):
            is_directive = token.kind == "directive"
            word, *names = re.findall(r"\b[^\W\d]\w*", plain(token.text) * is_directive) or [""]
            if not is_directive or (word == "define" and code.used_names & {*names[:1]}):
                tested.update(*conditions)
            elif word.startswith("if"):
                conditions.append(names)
            elif word.startswith("el") and conditions:
                conditions[-1] += names
            elif word == "endif" and conditions:
                conditions.pop()
    defaults = code.used_names & {*code.find_all(r"#\s*if(?:ndef|\s*!\s*defined)\W+(\w+)")}
    settled = {*code.find_all(r"#\s*define\s+(\w+)")} - defaults
    return {name for name in tested - settled if not re.match("_|CUDA|defined$", name)}
