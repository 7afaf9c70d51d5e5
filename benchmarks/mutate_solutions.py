"""Makes one small change at a time to the course's solutions, and lists those that still pass.

    python benchmarks/mutate_solutions.py [NOTEBOOK or EXERCISE]...

A survivor is either another right answer, or a gap in its check. Close a gap, and add the mutant to
tests/workbook/wrong_answers.
"""

import argparse
import contextlib
import io
import re
import tempfile
from collections.abc import Iterator
from typing import NamedTuple

from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

import gpulab as gl
from gpulab.workbook import editions
from gpulab.workbook.exercises import CheckFailed

_NO_HISTORY = Config({"HistoryManager": {"enabled": False}})
# Changes of arithmetic are left out: any random input catches them.
_TERM = r"[\w.\[\] +*]+? (?:<|<=|>|>=|==) [\w.]+(?: [-+] \w+)?"
_EDITS = [
    *((" < ", " <= "), (" <= ", " < "), (" > ", " >= "), (" >= ", " > ")),
    *((" != ", " < "), (r" \+= ", " = ")),
    (rf"(?:(?<=\()|(?<== )|(?<=&& )|(?<=\|\| )){_TERM} (?:&&|\|\|) ", ""),
    (rf" (?:&&|\|\|) {_TERM}(?=\)|;| \?)", ""),
    (r"if \([^()]*\) (?!return|continue)", ""),
    (rf"(?<== ){_TERM} \?", "true ?"),
    (r"(?m)(?<=  )(?:__syncthreads\(\);|if \(.*\) (?:return|continue);)", ";"),
    (r"(?<=[ (])-?INFINITY", "0"),
    (r"(?<=int \w = )0;|(?<=float sum = )0;", "1;"),
    (r"(?<= = )16;", "8;"),
    (r"gridDim\.\w \* ", ""),
    (r"blockIdx\.\w \* blockDim\.\w \+ ", ""),
    *((r"blockDim\.x", size) for size in ("32", "256")),
    *((r"blockDim\.x", "blockDim.y"), (r"blockDim\.y", "blockDim.x")),
    (r"atomicAdd\(&([^,]+), (.*)\);", r"\1 += \2;"),
    *((r"\.get\(\)", ""), (r"\.lower\(\)", ""), (r"\babs\(", "("), (r" \+ 1\b", "")),
    (r"gl\.zeros", "gl.empty"),
    (r"\brange\((\w+)\)", r"range(\1 + 1)"),
    (r"(?<=  )\w[\w.]*(?:\[.*\])? [-+*]?= [^;]*;", ";"),
    (r"(?<=\]) = (?=[^;]*;)", " += "),
    *((r" - 1\b", ""), (r"(?<=: )0(?:\.0f)?(?=[;)])", "1"), (r"\b32\b", "16"), (r"\.T\b", "")),
    *((r"\bTILE\b", size) for size in ("16", "32")),
    (r"\bfm(?:ax|in)f\(([^,]+), [^,()]+\)", r"\1"),
]
_LOOK_ALIKES = [("rows", "cols"), ("height", "width"), ("m", "n"), ("top", "left")]
_EDITS += [(rf"\b{a}\b", b) for pair in _LOOK_ALIKES for a, b in (pair, pair[::-1])]


class Mutant(NamedTuple):
    source: str
    before: str  # the line that was changed
    after: str


def mutants(cell: str) -> Iterator[Mutant]:
    seen = {cell}
    for passage in editions.solutions(cell):
        for line in passage.splitlines():
            code = re.split(r"//(?! \d)|# ", line)[0] if cell.startswith("%%") else line
            for pattern, replacement in _EDITS:
                is_undeclared = replacement.isalpha() and not re.search(rf"\b{replacement}\b", cell)
                for match in () if is_undeclared else re.finditer(pattern, code):
                    after = code[: match.start()] + match.expand(replacement) + code[match.end() :]
                    source = cell.replace(passage, passage.replace(line, after, 1))
                    if source not in seen:
                        seen.add(source)
                        yield Mutant(source, code.strip(), after.strip())


def run(shell: InteractiveShell, source: str) -> None:
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        exec(shell.transform_cell(source), shell.user_ns)


def survives(shell: InteractiveShell, mutant: Mutant, check: str) -> bool:
    try:
        run(shell, mutant.source)
        run(shell, check)
    except (CheckFailed, gl.CompileError, SyntaxError):
        return False
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="such as nmf or update_w (default: all)")
    names = set(parser.parse_args().names)
    with tempfile.TemporaryDirectory() as folder, gl.use("emulator"):
        shell = InteractiveShell.instance(ipython_dir=folder, config=_NO_HISTORY)
        for path in editions.notebooks():
            topic = path.stem.partition("_")[2]
            marked = [cell for cell in editions.read(path).cells if editions.role(cell)]
            cells = {cell.metadata.nbgrader.grade_id: cell for cell in marked}
            if names and names.isdisjoint({topic, *cells}):
                continue
            for name, cell in cells.items():
                if editions.role(cell) == "answer" and (not names or names & {topic, name}):
                    check, tried = cells[f"check_{name}"].source, list(mutants(cell.source))
                    survivors = [each for each in tried if survives(shell, each, check)]
                    print(f"{topic}, {name}: {len(survivors)} of {len(tried)} survive", flush=True)
                    for each in survivors:
                        print(f"  - {each.before}\n  + {each.after}", flush=True)
                if editions.role(cell) != "check":
                    run(shell, cell.source)


if __name__ == "__main__":
    main()
