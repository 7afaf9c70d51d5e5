"""The launch explorer and the access viewer, without a browser."""

import base64
import io
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import gpulab as gl
from gpulab.analysis import trace
from gpulab.workbook.widgets import accesses, explore_launch, scene, tuner, view_accesses
from tests.helpers import kernels


def floats(*shape):
    return np.zeros(shape, np.float32)


def picture(widget, title):
    (found,) = (each for each in widget._scene.maps if each.title.startswith(title))
    return found


def having(widget, title, colour):
    found = picture(widget, title)
    return sorted(found.items[(found.colours == colour) & (found.items >= 0)].tolist())


def point_at(widget, title, item):
    found = picture(widget, title)
    number = [each.title for each in widget._scene.maps].index(found.title)
    widget._pointer = [number, *found.cells_of([item])]
    return widget._tooltip["text"]


def explorer(name="twice", n=100, **launch):
    return explore_launch(kernels("widgets")[name], floats(n), floats(n), n, **launch)


def transpose_viewer(pad=0, n=64, **options):
    kernel, launch = kernels("widgets", PAD=pad).transpose, {"grid": (n // 32,) * 2}
    return view_accesses(kernel, floats(n, n), floats(n, n), n, block=(32, 8), **launch, **options)


@given(n=st.integers(1, 700), grid=st.integers(1, 32), block=st.integers(1, 200))
def test_explorer_shows_the_missed_elements_and_the_idle_threads(n, grid, block):
    widget = explorer(n=n, grid=1, block=1)
    widget.set(grid=grid, block=block)
    assert having(widget, "y[", scene.RED) == list(range(grid * block, n))
    assert having(widget, "Threads", scene.GREY) == list(range(n, grid * block))
    assert ("Missed" in widget.text) == (grid * block < n)


def test_explorer_says_who_covers_what(device):
    x, y = gl.asarray(floats(100) + 1), gl.asarray(floats(100))
    widget = explore_launch(kernels("widgets").twice_strided, x, y, 100, grid=2, block=24)
    assert "All 100 elements of y are written, each by one thread." in widget.text
    assert point_at(widget, "y[", 75) == "y[75] is written by thread 3 of block 1."
    assert point_at(widget, "Threads", 1) == "Thread 1 of block 0 writes y[1], y[49], y[97]."
    assert widget._tooltip["marks"] == [[1, 49, 97], []]
    widget.set(array="x", grid=1)
    assert point_at(widget, "x[", 75) == "x[75] is read by thread 3 of block 0."
    assert not y.get().any()


def test_explorer_lays_out_two_dimensions_and_explains_an_illegal_block():
    kernel = kernels("widgets").fill_2d
    widget = explore_launch(kernel, floats(5, 7), 5, 7, grid=(2, 2), block=(4, 2))
    assert picture(widget, "out[5][7]").items.shape == (5, 7)
    assert having(widget, "out", scene.RED) == list(range(28, 35))
    assert (picture(widget, "Threads").colours == scene.GREY).tolist() == [[0] * 7 + [1]] * 4
    assert point_at(widget, "out", 26) == "out[3][5] is written by thread (1, 1) of block (1, 1)."
    widget.set(block_x=32, block_y=33)
    assert widget.text == "Illegal: block=(32, 33) has 1056 threads, but the limit is 1024."
    widget.set(block_y=32, grid_x=1024)
    assert "2,097,152 threads. Up to 1,048,576 can be drawn" in widget.text


def test_explorer_shows_a_fault_and_recovers():
    widget = explorer("twice_unguarded", grid=4, block=32)
    assert "Out-of-bounds read of x[100]" in widget.text and "Missed" not in widget.text
    assert having(widget, "Threads", scene.RED) == [100]
    widget.set(block=25)
    assert "All 100 elements of y are written" in widget.text


def test_explorer_takes_stubs_vectors_atomics_and_dynamic_shared_memory():
    module = kernels("widgets")
    assert "0 at work, 32 idle" in explorer("stub", grid=1, block=32).text
    widget = explore_launch(module.copy4, floats(40), floats(40), grid=1, block=8)
    assert having(widget, "y[", scene.RED) == list(range(32, 40))
    widget = explore_launch(
        module.total, floats(64), floats(1), grid=1, block=8, shared=lambda threads: 4 * threads
    )
    widget.set(block=64)
    assert having(widget, "sum", scene.PURPLE) == [0]


def test_a_large_array_is_drawn_in_part_and_counted_in_full():
    widget = explorer(n=100_000, grid=4, block=256)
    assert "Missed: 98,976 of 100,000" in widget.text
    assert picture(widget, "y[100000], global (a part)").items.size == 4096


@pytest.mark.parametrize(("n", "block"), [(10_000, 8), (10_000, 256), (40_000, 32)])
def test_the_explorers_sliders_reach_a_grid_that_covers_the_data(n, block):
    widget = explorer(n=n, grid=1, block=16)
    widget.set(block=block)
    widget.set(grid=widget._controls["grid"].high)
    assert widget.text.startswith(f"All {n:,} elements of y are written")


@pytest.mark.parametrize("shape", [(30, 300), (9000,)])
def test_the_explorers_sliders_cover_a_matrix(shape):
    kernel = kernels("widgets").fill_2d
    widget = explore_launch(kernel, floats(*shape), 30, 300, grid=(1, 1), block=(4, 1))
    widget.set(grid_x=widget._controls["grid_x"].high, grid_y=30)
    assert widget.text.startswith("All 9,000 elements of out are written")


def test_of_a_large_launch_the_part_where_it_goes_wrong_is_drawn():
    widget = explorer(n=40_000, grid=156, block=256)
    assert having(widget, "y[", scene.RED) == list(range(39_936, 40_000))
    widget.set(grid=157)
    assert having(widget, "Threads (a part)", scene.GREY) == list(range(40_000, 40_192))
    assert point_at(widget, "Threads", 39_999) == "Thread 63 of block 156 writes y[39999]."


def test_explorer_draws_slices_as_the_kernel_sees_them(device):
    module, d = kernels("widgets"), gl.zeros(300, np.float32)
    widget = explore_launch(module.twice, d[200:], d[100:200], 100, grid=4, block=32)
    assert widget.text.startswith("All 100 elements of y are written, each by one thread.")
    assert point_at(widget, "y[100]", 0) == "y[0] is written by thread 0 of block 0."
    widget.set(array="x", grid=3)
    assert having(widget, "x[100]", scene.RED) == [96, 97, 98, 99]
    rows = d.reshape(30, 10)[5:8]
    widget = explore_launch(module.fill_2d, rows, 3, 10, grid=(1, 1), block=(16, 2))
    assert having(widget, "out[3][10]", scene.RED) == list(range(20, 30))


def test_leaving_a_slice_is_said_even_though_it_is_no_fault(emulator):
    kernel, d = kernels("widgets").twice_unguarded, gl.zeros(300, np.float32)
    for show in (explore_launch, view_accesses):
        widget = show(kernel, floats(128), d[50:150], 100, grid=1, block=128)
        assert "28 accesses outside the slice y" in widget.text and "is y[100]." in widget.text


def test_viewer_counts_a_slices_sectors_from_its_allocation(emulator):
    d = gl.zeros(100, np.float32)
    widget = view_accesses(kernels("widgets").twice, d[9:41], d[64:96], 32, grid=1, block=32)
    assert "5 sectors" in widget.text and "4 sectors, coalesced" in widget.text
    assert having(widget, "x[32]", scene.BLUE) == list(range(32))
    assert point_at(widget, "x[32]", 7).startswith("x[7], in sector 2,")
    assert point_at(widget, "Sectors", 8) == "These bytes of sector 1 lie outside x."


def test_explorer_knows_the_shape_of_an_array_in_a_struct():
    matrix = (floats(3, 5), 3, 5)
    widget = explore_launch(kernels("widgets").fill_matrix, matrix, grid=1, block=(4, 3))
    assert having(widget, "m.data[3][5]", scene.RED) == [4, 9, 14]


def test_explorer_says_what_a_thread_does_that_writes_nothing():
    widget = explore_launch(kernels("widgets").clip_evens, floats(8) - 1, grid=1, block=8)
    assert point_at(widget, "Threads", 1) == (
        "Thread 1 of block 0 reads x, but writes no element of x."
    )


def test_an_output_that_is_never_touched_is_all_missed():
    assert explorer("stub", grid=1, block=32).text.startswith("Missed: 100 of 100 elements of y.")


def test_viewer_follows_a_thread_through_the_phases():
    widget = transpose_viewer(thread=35, block_index=1)  # thread (3, 1) of block (1, 0)
    rows = range(1, 32, 8)
    assert having(widget, "in[", scene.BLUE) == [row * 64 + 35 for row in rows]
    assert having(widget, "tile", scene.ORANGE) == [row * 32 + 3 for row in rows]
    widget.set(phase=1)
    assert having(widget, "in[", scene.BLUE) == []
    assert having(widget, "tile", scene.BLUE) == [3 * 32 + row for row in rows]
    assert point_at(widget, "tile", 97) == (
        "tile[3][1], in bank 1, in this phase: read by thread (3, 1)."
    )
    widget.set(show="warp")
    assert "Warp 1 of block (1, 0), after 1 barrier: 128 reads, 128 writes." in widget.text
    widget.set(access=widget._controls["access"].options[2])
    assert ": 32 writes." in widget.text
    assert picture(widget, "Sectors").items.shape == (8, 4)


def test_viewer_shows_that_padding_removes_a_bank_conflict():
    widget = transpose_viewer(phase=1)
    assert "32 wavefronts, 32-way bank conflict" in widget.text
    assert having(widget, "Banks", scene.BLUE) == list(range(0, 1024, 32))
    assert "1 wavefront, no bank conflict" in transpose_viewer(pad=1, phase=1).text


@given(stride=st.integers(1, 32), threads=st.integers(1, 32))
def test_viewer_counts_as_the_profiler_does(stride, threads):
    kernel, arguments = kernels("widgets").gather, (floats(1024), floats(32), stride)
    totals = kernel.profile(*arguments, grid=1, block=threads, registers=32).totals
    widget = view_accesses(kernel, *arguments, grid=1, block=threads)
    rows = widget._scene.table[1:]
    widget.set(phase=1)
    rows += widget._scene.table[1:]
    costs = {cells[0].split(": ")[1]: cells[3].split()[0] for cells, _ in rows}
    assert int(costs["read x"]) == totals["global_load_sectors"]
    assert int(costs["read s"]) == totals["shared_load_wavefronts"]
    assert int(costs["write y"]) == totals["global_store_sectors"]


def test_viewer_takes_a_launch_of_any_size():
    widget = transpose_viewer(n=1024, block_index=1023, thread=255)
    assert having(widget, "in[1024][1024]", scene.BLUE)[-1] == 1024 * 1024 - 1


def test_viewer_reports_races_and_contention():
    module = kernels("widgets")
    widget = view_accesses(module.reverse_racy, floats(64), floats(64), grid=1, block=64)
    assert widget.text.startswith("Race on s[")
    widget = view_accesses(module.total, floats(8), floats(1), grid=1, block=8, shared=32)
    assert "8 passes, serialised on one address" in widget.text


def test_arrays_of_one_name_stay_apart():
    widget = view_accesses(kernels("widgets").two_tiles, floats(8), grid=1, block=8)
    assert having(widget, "tile[32]", scene.PURPLE) == list(range(24, 32))
    assert having(widget, "tile'[64]", scene.PURPLE) == list(range(56, 64))


def test_a_kernel_that_never_ends_is_stopped(monkeypatch):
    monkeypatch.setattr(trace, "MAX_ACCESSES", 2000)
    monkeypatch.setattr(accesses, "HANG_SECONDS", 0.1)
    kernel = kernels("widgets").endless
    assert "Use less data" in explore_launch(kernel, floats(9), grid=1, block=8).text
    text = view_accesses(kernel, floats(9), grid=1, block=8).text
    assert "does not seem to end" in text and "Only the first" in text


def test_every_cell_has_an_answer_and_a_stale_pointer_is_harmless():
    kernel = kernels("widgets").gather
    for widget in (
        explorer(n=20, grid=3, block=9),
        view_accesses(kernel, floats(10), floats(4), 3, grid=1, block=4),
    ):
        for each in widget._scene.maps:
            assert all(each.explain(int(n)).text for n in each.items.flat if n != scene.NO_CELL)
        widget._pointer = [0, 10**6]
        assert widget._tooltip == {}


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: explore_launch(kernels("widgets"), grid=1, block=1), "needs a kernel"),
        (lambda: tuner("twice", (), {}, None, None), "needs a kernel"),
        (lambda: explorer(grid=1, block=8.0), "Divide with //"),
        (lambda: explorer(grid=(1,) * 4, block=8), "one to three sizes"),
        (lambda: explorer(grid=1, block=8, array="z"), "no array z, only x, y"),
        (lambda: explorer("copy4", grid=1, block=8), "takes 2 arguments"),
        (lambda: explorer(grid=1, block=8).set(block=0), "block needs a positive integer, not 0"),
        (lambda: explorer(grid=1, block=8).set(tile=1), "no tile, only block, grid, array"),
        (lambda: transpose_viewer(warp=8), "warp can be 0 to 7"),
        (lambda: transpose_viewer(warp=0, thread=0), "not both"),
        (lambda: transpose_viewer(phase=-1), "number of barriers"),
    ],
)
def test_arguments_that_are_wrong_for_every_setting_raise(make, message):
    with pytest.raises(gl.ArgumentError, match=message):
        make()


@pytest.mark.parametrize(
    ("make", "text", "colour"),
    [
        (lambda: explorer(grid=3, block=24), "<Launch explorer: twice>", scene.RED),
        (lambda: transpose_viewer(phase=1), "<Access viewer: transpose>", scene.ORANGE),
    ],
)
def test_a_saved_notebook_gets_a_small_picture_that_is_the_same_every_time(make, text, colour):
    (data, metadata), (again, _) = make()._repr_mimebundle_(), make()._repr_mimebundle_()
    json.dumps([data, metadata, make()._view])
    assert data["text/plain"] == text and data["image/png"] == again["image/png"]
    png = base64.b64decode(data["image/png"])
    assert len(png) < 60_000
    pixels = np.asarray(Image.open(io.BytesIO(png)).convert("RGB"), int)
    assert (abs(pixels - list(bytes.fromhex(colour[1:]))).max(axis=2) < 12).sum() > 2000
