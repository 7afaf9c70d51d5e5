"""Decides whether a source can do without a header that is not there, such as GL/gl.h."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from gpulab.backends.compiler.device_code import DeviceCode
from gpulab.backends.compiler.tokens import plain, tokenize

# A GPU's compiler has these. On the emulator, only the kernels that use them are refused.
_DEVICE_LIBRARY = re.compile(r"(cub|cuda|thrust)/|cuda_|curand_")
_COMPILERS_NAMESPACES = ("std", "cooperative_groups", "nvcuda", "wmma", "cub", "cuda", "thrust")
# In a compiler's log, the warning that one is left out
LEFT_OUT = re.compile(r"there is no header file ([^\"\n]*), so it is left out")


@dataclass(frozen=True)
class ForeignInclude:
    """An #include of something that is not among the user's files. It may be the compiler's."""

    quoted: str  # with its <> or ""
    label: str  # of the file that has the line
    line: int
    may_be_the_compilers: bool

    def header(self, problem: str | None = None, declarations: str = "") -> str:
        """If the file is not there, this warns, or with a `problem` fails."""
        name = self.quoted[1:-1]
        kind, ending = ("warning", ", so it is left out") if problem is None else ("error", problem)
        report = f'#line {self.line} "{self.label}"\n'
        report += f'#{kind} "there is no header file {name}{ending}"\n{declarations}\n'
        if not self.may_be_the_compilers:
            return report
        # In quotes, NVRTC would try the working folder too.
        return f"#if __has_include(<{name}>)\n#include <{name}>\n#else\n{report}#endif\n"


def stand_ins(
    includes: dict[ForeignInclude, str], code: DeviceCode, defines: Collection[str]
) -> dict[str, str]:
    """A header for each include. It fails if its absence might change `code` without any error."""
    if not includes:
        return {}
    headers, namespaces = {}, _unknown_namespaces(code)
    is_own = any(each.quoted.startswith('"') for each in includes)
    settings = sorted(_settings(code) - {*defines}) if is_own else []
    for include, header in includes.items():
        if _DEVICE_LIBRARY.match(include.quoted[1:]) and include.quoted.startswith("<"):
            continue
        if header in code.used_names or not code.host_names:
            headers[header] = include.header("")
        elif settings and include.quoted.startswith('"'):
            headers[header] = include.header(f", which may set {settings[0]} for the kernels")
        else:
            headers[header] = include.header(declarations=namespaces)
    return headers


def _unknown_namespaces(code: DeviceCode) -> str:
    """Empty ones, for lines such as `using namespace cv;`."""
    declared = code.find_all(r"\bnamespace\s+(\w+)(?:::\w+)*\s*[{=]")
    known = {*declared, *code.find_all(r"#\s*define\s+(\w+)"), *_COMPILERS_NAMESPACES}
    named = code.find_all(r"\b(?:using\s+namespace\s+|namespace\s+\w+\s*=\s*)(\w+(?:::\w+)*)\s*;")
    return " ".join(f"namespace {x} {{}}" for x in named if x.partition(":")[0] not in known)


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
