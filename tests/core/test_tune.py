import pickle
from dataclasses import replace

import matplotlib
import numpy as np
import pytest

import gpulab as gl
from gpulab.core.tuning import checking
from gpulab.core.tuning.runner import Outcome, Runner
from tests.helpers import KERNELS, ROOT, kernels

matplotlib.use("Agg")
pytestmark = pytest.mark.usefixtures("no_saved_trials")
SWEEPS = ROOT / "benchmarks/kernels/sweeps.cu"


@pytest.mark.parametrize("put", [np.array, gl.asarray])
def test_only_what_is_right_and_possible_is_ranked(device, rng, capsys, put):
    x, y = rng.random((2, 100), np.float32)
    arguments, space = (put(x), put(y), 2, 100), {"block": [32, 128, 2048], "grid": [1, 4]}
    sweep = gl.tune(kernels("arguments").saxpy, arguments, space, None, 2 * x + y, progress=True)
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


@pytest.mark.parametrize("is_pickled", [False, True])  # as for a GPU's worker
def test_variants_keep_an_array_whose_length_is_a_define(device, no_saved_trials, is_pickled):
    source = """__constant__ int taps[CAPACITY];
        __global__ void read(int* y) { y[threadIdx.x] = taps[threadIdx.x]; }"""
    module = gl.compile(source, {"CAPACITY": 8})
    module.set_symbol("taps", [5, 6, 7])
    space = {"CAPACITY": [4, 8, 16], "grid": [1], "block": [4]}
    read = pickle.loads(pickle.dumps(module.read)) if is_pickled else module.read
    sweep = gl.tune(read, [np.full(4, -1, np.int32)], space, None, [5, 6, 7, 0])
    assert len(sweep.ranked) == 3


def test_initialisers_and_templates_follow_the_defines(device):
    source = """__constant__ int initialised = SIZE, set = 0;
        template <int N> __global__ void sizes(int* y) { *y = initialised + 10 * N + set; }"""
    module, y = gl.compile(source, {"SIZE": 1, "COUNT": 1}), np.zeros(1, np.int32)
    module.set_symbol("set", 100)
    space = {"SIZE": [2], "COUNT": [3], "grid": [1], "block": [1]}
    assert gl.tune(module.sizes["COUNT"], [y], space, None, [132], check=False).ranked
    with pytest.raises(gl.ArgumentError, match="name a define in its place"):
        gl.tune(module.sizes, [y], space, None, [132])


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


X = np.random.default_rng(0).standard_normal(256).astype(np.float32)
GRIDS = {"grid": [1, 4, 8], "block": [64]}  # the first covers a quarter of X


def tuned(name, arguments, expected, space=GRIDS, launch=None, **options):
    return gl.tune(kernels("tuned")[name], arguments, space, launch, expected, **options)


def ranked(sweep, name="grid"):
    return sorted(trial.config[name] for trial in sweep.ranked)


@pytest.mark.parametrize("put", [np.array, gl.asarray])
@pytest.mark.parametrize(("type_", "dtype"), [("float", "f4"), ("int", "i4"), ("__half", "f2")])
def test_an_output_that_holds_the_answer_hides_nothing(device, put, type_, dtype):
    x = (10 * X).astype(dtype)
    sweep = tuned(f"twice<{type_}>", (put(x), put(2 * x), 256), 2 * x)
    assert ranked(sweep) == [4, 8]
    assert "y[64] is never written" in sweep.skipped[0].reason


@pytest.mark.parametrize("name", ["twice<float>", "twice_unguarded"])
def test_the_least_wrong_launch_is_not_the_best(device, name):
    assert not tuned(name, (X, 2 * X, 256), 2 * X, {"grid": [1, 2], "block": [32, 64]}).ranked


def test_a_block_that_leaves_gaps_is_found_out_by_another(device):
    sweep = tuned("twice_by_tiles", (X, 2 * X), 2 * X, {"grid": [8], "block": [16, 32]})
    assert ranked(sweep, "block") == [32]
    assert sweep.skipped[0].reason.endswith("y[16] is never written, unlike with grid=8, block=32")


@pytest.mark.parametrize("scale", [0, 1e-30, 1e-7, 1e7])
@pytest.mark.parametrize("head", [0, 1])
def test_outputs_of_any_size_must_be_written(device, scale, head):
    x = X * np.float32(scale)
    x[:64] += head
    assert ranked(tuned("twice<float>", (x, 0 * x, 256), 2.0 * x)) == [4, 8]


@pytest.mark.parametrize("scale", [1e-7, 1, 1e7])
def test_a_small_error_shows_at_any_scale(device, scale):
    x = X * np.float32(scale)
    assert not tuned("twice<float>", (x, 0 * x, 256), 2.002 * x).ranked
    assert tuned("twice<float>", (x, 0 * x, 256), 2.002 * x, rtol=0.01).ranked
    assert tuned("twice<float>", (x, 0 * x, 256), 2.002 * x, atol=scale).ranked


@pytest.mark.parametrize("scale", [1, 1e-5])
def test_an_update_in_place_must_be_made_however_small(device, scale):
    x, y = X * np.float32(scale), np.ones_like(X)
    assert ranked(tuned("axpby", (x, y, 1, 256), x.astype(float) + y)) == [4, 8]


def test_an_output_that_is_read_but_does_not_count_may_hold_the_answer(device):
    assert ranked(tuned("axpby", (X, X.copy(), 0, 256), X)) == [4, 8]


def test_work_in_place_that_is_already_done_proves_nothing(device):
    relu = np.maximum(X, 0)
    assert ranked(tuned("relu_in_place", (X, 256), relu)) == [4, 8]
    with pytest.raises(gl.Error, match="y starts with the expected values"):
        _ = tuned("relu_in_place", (relu, 256), relu).best


def test_atomics_into_zeros_may_leave_bins_empty(device):
    x = np.arange(256, dtype=np.int32) % 5 * 2
    sweep = tuned("histogram", (x, np.zeros(16, np.int32), 256), np.bincount(x, minlength=16))
    assert ranked(sweep) == [4, 8]


@pytest.mark.parametrize("holds_the_answer", [False, True])
def test_a_kernel_may_leave_the_border_alone(device, holds_the_answer):
    expected = np.concatenate([[7], X[:-2] + X[2:], [7]], dtype=np.float32)
    y = expected.copy() if holds_the_answer else np.full_like(X, 7)
    assert ranked(tuned("interior", (X, y, 256), expected)) == [4, 8]


def test_configurations_may_differ_in_which_zeros_they_store(device):
    def launch(side):
        return {"grid": (16 // side,) * 2, "block": (side, side)}

    x = X.reshape(16, 16)
    sweep = tuned("lower_triangle", (x, 0 * x, 16), np.tril(x), {"side": [4, 8]}, launch)
    assert ranked(sweep, "side") == [4, 8]


def test_indices_that_the_kernel_follows_are_not_tampered_with(device):
    parent = np.array([0, 0, 1, 2, 4, 4, 5, 6], np.int32)
    assert ranked(tuned("find_roots", [parent], [0] * 4 + [4] * 4)) == [1, 4, 8]


def test_each_member_of_a_struct_has_its_own_tolerance(device):
    expected = np.rec.fromarrays([np.arange(256), np.arange(256) / 3], names="index,third")
    y = expected.astype([("index", "i4"), ("third", "f4")])
    sweep = tuned("pairs", (y, 256), expected)
    assert ranked(sweep) == [4, 8] and "y[64].index" in sweep.skipped[0].reason


def test_the_tolerance_follows_the_type(device, rng):
    x, space = rng.standard_normal((64, 16)), {"grid": [1], "block": [64]}
    halves, floats = np.abs(x).astype(np.float16), x.astype(np.float32)
    arguments, sums = (halves, np.zeros(64, np.float16), 16), halves.sum(axis=1, dtype=float)
    assert tuned("row_sums_in_half", arguments, sums, space).ranked
    assert not tuned("row_sums_in_half", arguments, sums - halves[:, -1], space).ranked
    sums = floats.sum(axis=1, dtype=float)
    assert tuned("row_sums<float>", (floats, np.zeros(64), 16), sums, space).ranked
    space["SUM"] = ["float", "double"]
    sweep = tuned("row_sums<double>", (x, np.zeros(64), 16), x.sum(axis=1), space)
    assert ranked(sweep, "SUM") == ["double"]
    large = np.full(256, 10**9, np.int32)
    assert not tuned("twice<int>", (large, 0 * large, 256), 2 * large + 1).ranked


def test_a_race_is_not_ranked_even_if_the_result_is_right(device):
    arguments = ("reverse_tiles", (X, 0 * X, 256), X.reshape(4, 64)[:, ::-1])
    space = {"SYNC": [0, 1], "grid": [4], "block": [64]}
    sweep = tuned(*arguments, space)
    assert ranked(sweep, "SYNC") == [1] and "Race on tile[" in sweep.skipped[0].reason
    assert not device.emulated or ranked(tuned(*arguments, space, check=False), "SYNC") == [0, 1]


@pytest.fixture
def as_on_a_gpu(device, monkeypatch):
    """Where there is none, the emulator takes the path of one."""
    monkeypatch.setattr(checking, "device", lambda: replace(device, emulated=False))
    monkeypatch.setattr(checking, "_WORK_LIMIT", 0.01)
    monkeypatch.setattr(Runner, "time", lambda *_: Outcome(seconds=1.0))


def test_on_a_gpu_a_sample_of_a_long_launch_is_checked(as_on_a_gpu):
    x = np.resize(X, 2**17)
    space = {"SYNC": [0, 1], "grid": [8, 2048], "block": [64]}
    sweep = tuned("reverse_tiles", (x, 0 * x, x.size), x.reshape(-1, 64)[:, ::-1], space)
    assert ranked(sweep, "SYNC") == [1, 1]
    assert [trial.failure for trial in sweep.skipped] == ["race", "race"]
    assert {trial.checked for trial in sweep.ranked} == {
        "a sample of this launch",
        "the start of this launch",
    }


def test_on_a_gpu_a_bad_access_costs_only_its_own_configuration(as_on_a_gpu):
    x = np.resize(X, 2**17)
    space = {"grid": [2049, 2048], "block": [64]}
    sweep = tuned("twice_unguarded", (x, 0 * x, x.size), 2 * x, space)
    assert ranked(sweep) == [2048] and "Out-of-bounds" in sweep.skipped[0].reason


@pytest.mark.parametrize("options", [{"rtol": -1}, {"atol": "1e-3"}, {"rtol": np.nan}])
def test_a_bad_tolerance_is_named(emulator, options):
    with pytest.raises(gl.ArgumentError, match=f"{next(iter(options))} must be a number"):
        tuned("twice<float>", (X, 0 * X, 256), 2 * X, **options)
