"""Profiles of a whole program."""

from pathlib import Path

import pytest

import gpulab as gl
from gpulab.cli import main

PIPELINE = Path(__file__).with_name("pipeline.cu")


@pytest.mark.parametrize("mode", ["pinned", "pageable", "default"])
def test_only_streams_with_pinned_memory_overlap(mode):
    profile = gl.Program(PIPELINE).profile(mode, 0, gpu="T4")
    memory = "pageable" if mode == "pageable" else "pinned"
    assert {each.name: (each.count, each.nbytes) for each in profile.rows} == {
        f"copy to the device, {memory}": (4, 2**21),
        f"copy to the host, {memory}": (4, 2**21),
        "wave": (4, 2**22),
    }
    assert sum(each.share for each in profile.rows) == pytest.approx(1)
    saved = profile.timeline.overlap / profile.timeline.seconds
    assert saved > 0.5 if mode == "pinned" else saved == 0


def test_a_long_loop_has_one_row_and_few_profiles():
    profile = gl.Program(PIPELINE).profile("pinned", 1000)
    assert (profile.rows[0].name, profile.rows[0].count) == ("step", 1000)
    assert len({each.operation.profile for each in profile.timeline.spans}) < 40
    assert "x[threadIdx.x] += t;" in profile._repr_html_()


def test_the_command_takes_the_gpu_after_the_file(capfd):
    assert main(["profile", str(PIPELINE), "--gpu", "A100", "--", "pinned", "0"]) == 0
    printed = capfd.readouterr().out
    assert printed.startswith("1\n") and "estimated for A100" in printed
    assert "Overlap saves" in printed and "Profile of wave" in printed


def test_a_program_that_fails_is_not_passed_over():
    with pytest.warns(UserWarning, match="may be incomplete.*failed with status"):
        gl.Program(PIPELINE).profile()
