"""A student who forgets a barrier, and does just what the hint says, ends with a right kernel."""

import re

import numpy as np
import pytest

import gpulab as gl
from gpulab.workbook.exercises import CheckFailed
from tests.helpers import KERNELS
from tests.workbook.test_course import NOTEBOOKS, cells, run  # noqa: F401

BARRIER = re.compile(r"\s*__syncthreads\(\);")
STYLES = (KERNELS / "barriers.cu").read_text()
HEADER = STYLES[: STYLES.index("\nKERNEL(")]


def barriers(source):
    return [index for index, line in enumerate(source.split("\n")) if BARRIER.match(line)]


def without(source, index):
    lines = source.split("\n")
    return "\n".join(lines[:index] + lines[index + 1 :])


def follow(source, report):
    """The source with a barrier wherever the report's hints name a place."""
    gaps, lines = set(), source.split("\n")
    for problem in report.split("Race on ")[1:]:
        hint = problem[problem.index("Put __syncthreads()") :]
        if "between the two lines" in hint:
            gaps.add(int(re.search(r"line (\d+)", problem)[1]))
        for side, line in re.findall(r"(before|after) line (\d+)", hint):
            gaps.add(int(line) - (side == "before"))
    for gap in sorted(gaps, reverse=True):
        lines.insert(gap, "__syncthreads();")
    return "\n".join(lines)


@pytest.mark.parametrize(
    ("topic", "name", "index"),
    [
        (topic, name, index)
        for topic in NOTEBOOKS
        for name, source in cells(topic, "answer").items()
        for index in barriers(source)
    ],
)
def test_each_barrier_of_the_course(emulator, run, topic, name, index):  # noqa: F811
    solution, check = cells(topic, "answer")[name], cells(topic, "check")[f"check_{name}"]
    with pytest.raises(CheckFailed, match="Race on") as failure:
        run(topic, without(solution, index), check)
    fixed = follow(without(solution, index), str(failure.value))
    assert len(barriers(fixed)) == len(barriers(solution)), failure.value
    run(topic, fixed, check)


def check(source, name="k"):
    x, y = np.random.default_rng(0).random((2, 128), np.float32)
    return gl.compile(source)[name].check(x, y, 100, grid=2, block=64)


@pytest.mark.parametrize("index", barriers(STYLES))
def test_each_barrier_in_other_styles(emulator, index):
    name = re.findall(r"KERNEL\((\w+)", "\n".join(STYLES.split("\n")[:index]))[-1]
    report = check(without(STYLES, index), name)
    assert not report.ok
    assert check(follow(without(STYLES, index), repr(report)), name), report


def hint_for(*lines):
    start = "KERNEL(k) { __shared__ float s[64]; s[T] = x[I]; __syncthreads();"
    (problem,) = check("\n".join([HEADER, start, *lines, "}"])).problems
    first = HEADER.count("\n") + 2
    hint = problem.message.rpartition("\n")[2]
    return re.sub(r"line (\d+)", lambda line: f"line {int(line[1]) - first}", hint)


LOOP, STEP = "for (int h = 32; h > 0; h /= 2)", "if (T < h) s[T] += s[T + h];"


@pytest.mark.parametrize(
    ("lines", "hint"),
    [
        ([LOOP + " {", STEP, "}"], r"Put __syncthreads\(\) after line 2, at the end of the loop's"),
        ([LOOP, STEP], "after line 2, inside the loop, whose body then needs braces"),
        ([f"{LOOP} {STEP}"], "after each of this line's writes. For the lanes of one warp"),
        (
            [LOOP + " {", "if (T >= h) s[T] += s[T - h];", "}"],
            "between this line's reads and its writes, .* and another after line 2, at the end",
        ),
        (
            ["if (I < n) {", "s[T] = 1;", "y[I] = s[T ^ 32];", "}"],
            "between the two lines. All threads of the block must reach",
        ),
    ],
)
def test_the_hint_says_what_else_must_change(emulator, lines, hint):
    assert re.search(hint, hint_for(*lines))
