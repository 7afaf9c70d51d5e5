import gc

import numpy as np
import pytest

import gpulab as gl

pytestmark = pytest.mark.usefixtures("device")


def test_recording_runs_nothing_and_each_replay_runs_all():
    x = gl.asarray(np.arange(5.0))
    with gl.Graph() as step:
        before, total = x.copy(), gl.zeros(())
        x += 1
        total += (2 * x).sum()
    assert x.get().tolist() == [0, 1, 2, 3, 4]
    step(), step()
    assert (before.get().tolist(), float(total)) == ([1, 2, 3, 4, 5], 40)
    x.set(0)
    step()
    assert float(total) == 10


def test_it_keeps_its_memory_and_then_gives_it_back():
    gc.collect()
    x, used = gl.ones(100), gl.memory().used
    with gl.Graph() as step:
        between = x + 1
        x *= between
        between.free()
    others = [gl.zeros(100) for _ in range(3)]
    step()
    assert (float(x.min()), [float(each.max()) for each in others]) == (2, [0, 0, 0])
    del step, others
    gc.collect()
    assert gl.memory().used == used


def test_a_replay_inside_a_recording():
    x = gl.zeros(3)
    with gl.Graph() as inner:
        x += 1
    with gl.Graph() as outer:
        inner(), inner()
    outer()
    assert x.get().tolist() == [2, 2, 2]


def test_a_kernel_that_prints(capsys):
    say = gl.compile('__global__ void say(int n) { printf("%d\\n", n); }').say
    with gl.Graph() as step:
        say(7, grid=1, block=1)
    step(), step()
    assert capsys.readouterr().out == "7\n7\n"


@pytest.mark.parametrize(
    "work",
    [
        lambda x: x.get(),
        lambda x: x + np.ones(3),
        lambda x: gl.Event(),
        lambda x: gl.random.default_rng(0).random(3),
    ],
)
def test_what_cannot_be_replayed_is_refused(work):
    x = gl.ones(3)
    with pytest.raises(gl.Error, match="only work on the device"), gl.Graph() as step:
        work(x)
    with pytest.raises(gl.Error, match="Record the graph first"):
        step()
    assert float(x.sum()) == 3
