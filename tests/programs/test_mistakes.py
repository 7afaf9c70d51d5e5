"""What `check` says of a program's host code."""

import re
import signal
import threading
import time
from pathlib import Path

import psutil
import pytest

import gpulab as gl

FILE = Path(__file__).parent / "mistakes.cu"
LINES = FILE.read_text().splitlines()
BODIES = dict(re.findall(r"CASE\((\w+)\) \{\n(.*?)\n    \}", FILE.read_text(), re.S))
MISTAKES = [name for name, body in BODIES.items() if re.search(r"// [a-z-]+$", body, re.M)]
MISTAKES.remove("spins")
program = gl.Program(FILE)


def line_of(text, after=""):
    start = next(n for n, line in enumerate(LINES) if after in line)
    return next(n + 1 for n, line in enumerate(LINES) if n >= start and text in line)


@pytest.mark.parametrize("name", MISTAKES)
def test_each_mistake_is_one_problem_at_its_lines(name):
    report = program.check(name, budget=0.05 if name == "endless_loop" else None)
    (problem,) = report.problems
    assert not report
    for code, kind in re.findall(r"^ *(.*?) +// ([a-z-]+)$", BODIES[name], re.M):
        assert problem.kind == kind
        assert line_of(code, after=f"CASE({name})") in problem.lines
        assert code in problem.message


@pytest.mark.parametrize("name", [name for name in BODIES if name.startswith("ok_")])
def test_a_look_alike_is_clean(name):
    report = program.check(name)
    assert report.ok and not report.notes, report


@pytest.mark.parametrize(
    ("name", "memory", "text"),
    [
        ("host_dereferences", "device", "writes byte 12 of it"),
        ("copy_too_long", "device", "256 bytes from byte 4 of its target"),
        ("upload_without_sizeof", "device", "multiply by sizeof"),
        ("download_without_sizeof", "device", "copies only 64 bytes"),
        ("wrong_direction", "device", "make it cudaMemcpyDeviceToHost"),
        ("kernel_after_free", "device", "frees it"),
        ("double_free", "device", "Double free"),
        ("kernel_overruns_managed", "managed", "write of x[64]"),
        ("managed_before_waiting", "managed", "byte 20 of managed memory"),
    ],
)
def test_a_message_has_the_allocation_and_its_size(name, memory, text):
    (problem,) = program.check(name).problems
    assert text in problem.message
    assert re.search(rf"mistakes.cu, line {line_of(f'// {memory}')} .* 256 bytes", problem.message)


def test_a_missing_wait_gives_an_old_value(emulator):
    assert program.run("managed_before_waiting", quiet=True).stdout == "0\n"
    assert program.run("pinned_before_waiting", quiet=True).stdout == "0\n"
    assert program.run("ok_event_orders_streams", quiet=True).stdout == "64\n"


def test_leaks_and_lost_output_are_notes(emulator):
    report = program.check("leaks")
    assert report.ok
    assert re.search(rf"(?s)never freed.*line {line_of('// device')} .* 256 bytes", report.notes[0])
    run = program.run("never_waits", quiet=True)
    assert run.ok and run.stdout == ""
    assert "printf was lost" in run.notes[0]


def test_a_crash_keeps_the_output_and_gives_a_status(emulator):
    run = program.run("null_pointer", quiet=True)
    assert (run.stdout, run.status) == ("before\n", 139)
    (problem,) = program.run("stack_overflow", quiet=True).problems
    assert problem.lines == (line_of("int deeper("),)


def test_endless_recursion_ends_even_where_the_stack_has_no_limit(emulator):
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_STACK)
    resource.setrlimit(resource.RLIMIT_STACK, (before[1], before[1]))
    try:
        run = program.run("stack_overflow", timeout=20, quiet=True)
    finally:
        resource.setrlimit(resource.RLIMIT_STACK, before)
    assert [each.kind for each in run.problems] == ["crash"]


def test_a_timeout_names_the_line(emulator):
    (problem,) = program.run("spins", timeout=1, quiet=True).problems
    assert (problem.kind, problem.lines) == ("hang", (line_of("// spins"),))


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
def test_ctrl_c_names_the_line_and_leaves_no_process(emulator, capsys):
    program.build()
    before, shown, main = set(psutil.Process().children()), [], threading.get_ident()

    def interrupt():
        deadline = time.monotonic() + 60
        while "spinning" not in "".join(shown) and time.monotonic() < deadline:
            time.sleep(0.05)
            shown.append(capsys.readouterr().out)
        signal.pthread_kill(main, signal.SIGINT)

    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        program.run("spins")
    assert f"interrupted, at mistakes.cu, line {line_of('// spins')}" in capsys.readouterr().err
    assert set(psutil.Process().children()) <= before
