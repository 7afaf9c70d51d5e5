"""Each step of the series is right for any shape, and beats the last at its one thing."""

import functools
import itertools

import numpy as np
import pytest

import gpulab as gl

# Each step's tile of c and its block, as the files come.
STEPS = {
    "naive": (16, 16),
    "coalesced": (16, 16),
    "tiled": (16, 16),
    "blocked": (128, 16),
    "vectorised": (128, 16),
}


def kernel(step, **defines):
    return gl.load(f"matmul/{step}", defines)[f"matmul_{step}"]


def shape_of(step, m, n, tile, side):
    down, across = -(-m // tile), -(-n // tile)
    return {"grid": (down, across) if step == "naive" else (across, down), "block": (side, side)}


def assert_multiplies(rng, matmul, launch, m, n, k):
    a, b = rng.standard_normal((m, k), np.float32), rng.standard_normal((k, n), np.float32)
    c = np.full((m, n), np.nan, np.float32)
    matmul(a, b, c, m, n, k, **launch)
    np.testing.assert_allclose(c, a.astype(float) @ b, atol=1e-4)


@pytest.mark.parametrize("step", STEPS)
def test_any_shape(device, rng, step):
    matmul = kernel(step)
    for m, n, k in [(1, 1, 1), (3, 5, 0), (131, 70, 37), (67, 132, 36), (5, 260, 3), (9, 7, 64)]:
        assert_multiplies(rng, matmul, shape_of(step, m, n, *STEPS[step]), m, n, k)


@pytest.mark.parametrize(
    ("step", "defines"),
    [
        ("tiled", {"TILE": 5}),
        ("tiled", {"TILE": 32}),
        ("blocked", {"TILE": 12, "WORK": 3, "BK": 8}),
        ("blocked", {"TILE": 64, "WORK": 4, "BK": 4}),
        ("vectorised", {"TILE": 24, "WORK": 4, "BK": 12}),
        ("vectorised", {"TILE": 64, "WORK": 4, "BK": 32}),
    ],
)
def test_other_tiles(device, rng, step, defines):
    tile, side = defines["TILE"], defines["TILE"] // defines.get("WORK", 1)
    matmul = kernel(step, **defines)
    for m, n, k in [(70, 67, 41), (65, 68, 44)]:
        assert_multiplies(rng, matmul, shape_of(step, m, n, tile, side), m, n, k)


@pytest.mark.parametrize("step", ["blocked", "vectorised"])
def test_a_tiling_that_cannot_work_is_refused(emulator, step):
    with pytest.raises(gl.CompileError, match="WORK must divide TILE"):
        kernel(step, TILE=36, WORK=8)


def test_matrices_that_do_not_start_at_a_multiple_of_16_bytes(device, rng):
    a, b = rng.standard_normal((2, 65), np.float32)
    c = gl.asarray(np.full(65, np.nan, np.float32))
    kernel("vectorised")(
        gl.asarray(a)[1:], gl.asarray(b)[1:], c[1:], 8, 8, 8, grid=1, block=(16, 16)
    )
    expected = a[1:].reshape(8, 8).astype(float) @ b[1:].reshape(8, 8)
    np.testing.assert_allclose(c.get()[1:], expected.ravel(), atol=1e-5)
    assert np.isnan(c.get()[0])


@functools.cache
def counters(step):
    m, n, k = 128, 128, 32
    a, b, c = (np.ones(shape, np.float32) for shape in [(m, k), (k, n), (m, n)])
    return kernel(step).profile(a, b, c, m, n, k, **shape_of(step, m, n, *STEPS[step])).totals


LESSONS = ["global_load_sectors", "global_load_requests"] + 2 * ["shared_load_requests"]


@pytest.mark.parametrize(
    ("steps", "counter"), list(zip(itertools.pairwise(STEPS), LESSONS, strict=True))
)
def test_each_step_cuts_what_it_sets_out_to(emulator, steps, counter):
    before, after = (counters(step)[counter] for step in steps)
    assert 0 < after <= before / 4
