"""Order through fences and flags holds only between a release and an acquire of one address."""

import numpy as np
import pytest

from gpulab.analysis import releases
from tests.helpers import kernels

MISTAKES = {
    "two_producers": 2,
    "neighbouring_byte_flags": 1,
    "flags_in_shared_memory": 1,
    "relay": 1,
    "relay_through_a_warp": 2,
    "a_lock_for_each_counter": 1,
    "ticket_lock": 1,
    "last_block_sums": 3,
    "two_levels_of_counters": 1,
    "decoupled_look_back": 1,
    "grid_barriers": 1,
    "a_flag_for_each_thread": 1,
    "styles_of_waiting": 1,
    "volatile_data_is_no_flag": 1,
    "test_and_test_and_set": 1,
    "writer_waits_for_all_readers": 3,
}


def check(name, mistake, grid=4, block=64):
    flags, data, out = np.zeros((3, grid * block), np.int32)
    return kernels("flags")[name].check(flags, data, out, mistake, grid=grid, block=block)


@pytest.mark.parametrize("name", MISTAKES)
def test_only_the_right_use_of_a_flag_passes(emulator, name):
    assert check(name, 0)
    for mistake in range(1, MISTAKES[name] + 1):
        assert {each.kind for each in check(name, mistake).problems} == {"race"}, mistake


@pytest.mark.parametrize("name", ["relay", "last_block_sums", "decoupled_look_back"])
def test_releases_reach_later_batches_of_blocks(emulator, name):
    assert check(name, 0, grid=66, block=1024)


@pytest.mark.parametrize("name", MISTAKES)
def test_the_search_of_a_long_chain_gives_the_same_answers(emulator, monkeypatch, name):
    monkeypatch.setattr(releases, "_NEARBY", 0)
    monkeypatch.setattr(releases, "_EPOCHS_AT_ONCE", 50)
    assert check(name, 0) and not check(name, 1)


def test_the_hint_speaks_of_the_flag(emulator):
    assert "address that the second waits on" in check("two_producers", 1).problems[0].message
