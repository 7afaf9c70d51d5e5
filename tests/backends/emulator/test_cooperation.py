import math

import numpy as np
import pytest

from tests.helpers import kernels


@pytest.fixture
def module(device):
    return kernels("cooperation")


@pytest.fixture
def x(rng):
    return rng.integers(-9, 10, 192, np.int32)


@pytest.mark.parametrize(("grid", "block"), [((3, 2, 4), (5, 3, 2)), ((70, 3), (1000,))])
def test_every_thread_has_its_own_position(module, grid, block):
    out = np.full(math.prod(grid + block), -1, np.int32)
    module.positions(out, grid=grid, block=block)
    np.testing.assert_array_equal(out, np.arange(len(out)))


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        ("char", "i1"),
        ("__half", "f2"),
        ("float", "f4"),
        ("double", "f8"),
        ("float3", "3f4"),
        ("int4", "4i4"),
    ],
)
def test_dynamic_shared_memory(module, rng, name, dtype):
    values = np.zeros((3, 37), dtype)
    values[:] = rng.integers(-99, 99, values.shape)
    expected = values[:, ::-1].copy()
    module.reverse_in_block[name](values, grid=3, block=37, shared=values[0].nbytes)
    np.testing.assert_array_equal(values, expected)


def test_dynamic_shared_arrays_share_their_bytes(module, x):
    y = np.full(192, np.nan)
    module.mixed_shared(x, y, grid=3, block=64, shared=96 * 8)
    np.testing.assert_array_equal(y, x.reshape(3, 64)[:, ::-1].ravel() + 0.5 + x)


def test_tree_reduction(module, rng):
    x, sums = rng.integers(-99, 99, 1001, np.int32), np.full(3, -1, np.int32)
    module.block_sums(x, sums, len(x), grid=3, block=128)
    np.testing.assert_array_equal(sums, np.bincount(np.arange(len(x)) // 128 % 3, x))


def test_barriers_ignore_threads_that_returned(module, x):
    expected = x.reshape(3, 64).copy()
    for block in range(3):
        expected[block, :48] = np.roll(expected[block, :48], -block)
    module.rounds_differ_by_block(x, grid=3, block=64)
    np.testing.assert_array_equal(x, expected.ravel())


def test_counting_barriers(module, x):
    out, blocks = np.zeros_like(x), x.reshape(16, 12)
    module.counting_barriers(x, out, grid=16, block=12)
    expected = 100 * (blocks > 0).sum(1) + 10 * (blocks > 8).any(1) + (blocks > -9).all(1)
    np.testing.assert_array_equal(out, expected.repeat(12))


@pytest.mark.parametrize(("name", "dtype"), [("int", "i4"), ("double", "f8"), ("__half", "f2")])
@pytest.mark.parametrize("width", [32, 8])
def test_shuffles(module, rng, name, dtype, width):
    x, out = (rng.normal(size=192) * 99).astype(dtype), np.zeros((192, 4), dtype)
    module.shuffles[name](x, out, width, grid=3, block=64)
    i = np.arange(192)
    lane = i % width
    sources = [
        i - lane + (3 * (i % 64) + i // 64) % width,
        np.where(lane >= 3, i - 3, i),
        np.where(lane + 2 < width, i + 2, i),
        i ^ 1,
    ]
    np.testing.assert_array_equal(out.T, x[np.array(sources)])


def test_votes(module, x):
    x[:32] = np.abs(x[:32]) + 1
    n, out = 170, np.zeros((192, 4), np.uint32)
    module.votes(x, out, n, grid=3, block=64)
    for i in range(n):
        warp = x[i // 32 * 32 : min(n, i // 32 * 32 + 32)]
        bits = 1 << np.arange(len(warp))
        assert out[i].tolist() == [
            bits @ (warp % 2),
            any(warp == 0),
            all(warp > 0),
            bits @ (warp == x[i]),
        ]


def test_a_warp_meets_from_different_branches(module, x):
    expected = np.where(np.arange(192) % 2, x + 1000, -x)
    module.meet_across_branches(x, grid=3, block=64)
    np.testing.assert_array_equal(x, expected)


def test_a_whole_warp_waits_for_its_half(module, x):
    expected = x.reshape(-1, 32)[:, :16].sum(1).repeat(32)
    module.half_warp_then_whole(x, grid=3, block=64)
    np.testing.assert_array_equal(x, expected)


@pytest.mark.parametrize("size", [4, 32])
def test_tiles(module, x, size):
    out, tiles = np.full((192, 6), -1, np.int32), x.reshape(-1, size)
    module.tiles[size](x, out, grid=3, block=64)
    expected = [
        tiles.sum(1).repeat(size),
        tiles.max(1).repeat(size),
        (tiles.cumsum(1) - tiles).ravel(),
        np.c_[tiles[:, 1:], tiles[:, -1]].ravel(),
        (tiles > 0).sum(1).repeat(size),
        np.zeros(192),
    ]
    np.testing.assert_array_equal(out.T, expected)


def test_one_function_serves_blocks_and_tiles(module, x):
    out = np.zeros(5, np.int32)
    module.sums_of_any_group(x, out, grid=1, block=64)
    assert out.tolist() == [*x[:64].reshape(4, 16).sum(1), x[:64].sum()]


def test_coalesced_groups(module, x):
    out, count = np.zeros_like(x), np.zeros(1, np.int32)
    module.keep_positive(x, out, count, grid=3, block=64)
    assert sorted(out[: count[0]]) == sorted(x[x > 0])


@pytest.mark.parametrize(("grid", "block"), [(1, 4), (300, 256)])
def test_atomic_add_returns_each_value_once(module, grid, block):
    counter, tickets = np.array([7], np.int32), np.zeros(grid * block, np.int32)
    module.take_tickets(counter, tickets, grid=grid, block=block)
    assert counter[0] == 7 + len(tickets)
    assert sorted(tickets) == list(range(7, counter[0]))


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("float", "f4"), ("double", "f8"), ("__half", "f2"), ("unsigned long long", "u8")],
)
def test_atomic_add_of_each_type(module, rng, name, dtype):
    bins, x = rng.geometric(0.3, 400).astype(np.int32), rng.integers(0, 9, 400).astype(dtype)
    sums = np.zeros(bins.max() + 1, dtype)
    module.add_to_bins[name](bins, x, sums, grid=4, block=100)
    np.testing.assert_array_equal(sums, np.bincount(bins, x.astype(float)))


def test_atomics_in_shared_memory(module, rng):
    x, counts = rng.integers(0, 256, 5000, np.uint8), np.zeros(256, np.uint32)
    module.histogram(x, counts, len(x), grid=3, block=96)
    np.testing.assert_array_equal(counts, np.bincount(x, minlength=256))


@pytest.mark.parametrize("n", [5, 192])
def test_every_atomic(module, x, n):
    x, swapped = x[:n], np.zeros(n, np.int32)
    cells = np.array([0, 99, -99, -1, 0, 0, 0, 0, 55], np.int32)
    module.every_atomic(x, cells, swapped, grid=1, block=n)
    bitwise = [
        np.bitwise_and.reduce(x | 0x70),
        np.bitwise_or.reduce(x & 0x505),
        np.bitwise_xor.reduce(x),
    ]
    assert cells[:8].tolist() == [-x.sum(), x.min(), x.max(), *bitwise, n % 17, -n % 17]
    assert sorted([*swapped, cells[8]]) == sorted([*x, 55])


def test_a_compare_and_swap_loop(module, x):
    total = np.zeros(1)
    module.add_by_compare_and_swap(x + 0.5, total, grid=3, block=64)
    assert total[0] == x.sum() + 96


def test_a_spin_lock(module):
    lock, count = np.zeros(1, np.int32), np.zeros(1, np.int32)
    module.count_under_a_lock(lock, count, grid=3, block=40)
    assert (lock[0], count[0]) == (0, 120)


def test_blocks_that_wait_for_each_other(module):
    out = np.full(5 * 40, -1, np.int32)
    module.chained_blocks(np.zeros(1, np.int32), out, grid=5, block=40)
    np.testing.assert_array_equal(out, np.arange(5).repeat(40))
