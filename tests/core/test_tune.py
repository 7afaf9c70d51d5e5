import matplotlib
import numpy as np
import pytest

import gpulab as gl
from tests.helpers import KERNELS, ROOT, kernels

matplotlib.use("Agg")
SWEEPS = ROOT / "benchmarks/kernels/sweeps.cu"


@pytest.mark.parametrize("put", [np.array, gl.asarray])
def test_only_what_is_right_and_possible_is_ranked(device, rng, capsys, put):
    x, y = rng.random((2, 100), np.float32)
    arguments, space = (put(x), put(y), 2, 100), {"block": [32, 128, 2048], "grid": [1, 4]}
    sweep = gl.tune(kernels("arguments").saxpy, arguments, space, None, 2 * x + y)
    assert {trial.label for trial in sweep.ranked} == {
        "block=32, grid=4",
        "block=128, grid=1",
        "block=128, grid=4",
    }
    assert [trial.reason[:24] for trial in sweep.skipped] == [
        "wrong result: y[32] is 0",
        *["block.x is 2048, but the"] * 2,
    ]
    assert sweep.best.seconds == min(trial.seconds for trial in sweep.ranked) > 0
    assert (
        ("not measured" in repr(sweep))
        == ("not measured" in sweep._repr_html_())
        == device.emulated
    )
    assert len(sweep.plot().patches) == 3
    assert "Tuning saxpy" in capsys.readouterr().err
    np.testing.assert_array_equal(np.asarray(arguments[1]), y)


def test_defines_are_swept_and_the_best_can_be_launched(device, rng):
    x = rng.random((256, 256), np.float32)
    out = np.zeros_like(x)
    sweep = gl.tune(
        gl.load(SWEEPS).transpose_tiled,
        (x, out, 256),
        {"TILE": [32], "PAD": [0, 1, "oops"]},
        lambda TILE, PAD: {"grid": (256 // TILE, 256 // TILE), "block": (TILE, TILE // 4)},
        {"out": x.T},
    )
    assert "oops" in sweep.skipped[0].reason
    assert not device.emulated or sweep.best.config == {"TILE": 32, "PAD": 1}
    sweep.best.kernel(x, out, 256, **sweep.best.launch)
    np.testing.assert_array_equal(out, x.T)


def test_variants_keep_the_symbols(device):
    module = gl.load(KERNELS / "module.cu")
    module.set_symbol("offset", 9)
    space = {"WIDTH": [1, 2], "grid": [1], "block": [3]}
    assert (
        len(gl.tune(module.apply_mask, [np.zeros(3, np.float32)], space, None, [9] * 3).ranked) == 2
    )


def test_a_fault_costs_only_its_own_configuration(emulator):
    arguments, space = [np.zeros(8, np.int32)], {"grid": [1], "block": [16, 8]}
    sweep = gl.tune(kernels("misbehaviour").store, arguments, space, None, {0: np.ones(8)})
    assert "Out-of-bounds write of y[8]" in sweep.skipped[0].reason
    assert sweep.best.launch == {"grid": 1, "block": 8}


def test_nan_never_passes_and_no_best_is_an_error(device):
    x = np.full(4, np.nan, np.float32)
    sweep = gl.tune(kernels("arguments").saxpy, (x, x, 1, 4), {"grid": [1], "block": [4]}, None, x)
    with pytest.raises(gl.Error, match=r"(?s)No configuration.*is nan"):
        _ = sweep.best


@pytest.mark.parametrize(
    ("space", "expected", "message"),
    [
        ({"grid": [1], "block": 4}, np.zeros(4), "list of values"),
        ({"grid": [1], "block": []}, np.zeros(4), "from 1 to"),
        ({"grid": range(1, 10**9), "block": [4]}, np.zeros(4), "10,000 combinations"),
        ({"grid": [1], "block": [4], "TILES": [1]}, np.zeros(4), "never uses it"),
        ({"block": [4]}, np.zeros(4), "dict of grid, block"),
        ({"grid": [1], "block": [4]}, np.zeros(5), "y has 4 elements, but expected has 5"),
        ({"grid": [1], "block": [4]}, {"x": np.zeros(4)}, r"can write \['y'\]"),
    ],
)
def test_bad_sweeps(emulator, space, expected, message):
    x = np.zeros(4, np.float32)
    with pytest.raises(gl.ArgumentError, match=message):
        gl.tune(kernels("arguments").saxpy, (x, x, 1, 4), space, None, expected)
