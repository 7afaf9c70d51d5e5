import numpy as np
import pytest

import gpulab as gl
from gpulab.core.device import current_backend

pytestmark = pytest.mark.usefixtures("device")


@pytest.mark.parametrize(
    "shape", [(), (0,), (2, 0), (5,), (3, 30), (1001,), (7, 200), (8, 9, 40), (2, 600), (40, 1, 40)]
)
def test_values_print_as_in_numpy(rng, shape):
    values = np.asarray(1000 * rng.normal(size=shape), np.float32)
    for view in (lambda x: x, lambda x: x.T[::-1] if shape else x):
        ours, theirs = view(gl.array(values)), view(values)
        assert str(ours) == f"{ours}" == str(theirs)
        assert repr(ours).split() == f"gl.{theirs!r}".split()


def test_repr_lines_its_rows_up():
    assert repr(gl.eye(2, dtype=int)) == "gl.array([[1, 0],\n          [0, 1]])"


def test_numpys_options_apply():
    with np.printoptions(precision=2, threshold=5, edgeitems=1):
        assert str(gl.arange(10) / 7) == "[0.   ... 1.29]"


def test_a_large_array_is_not_downloaded(monkeypatch):
    x, backend, sizes = gl.zeros((1000, 1000), np.float32), current_backend(), []
    download = backend.download
    monkeypatch.setattr(
        backend, "download", lambda data, *rest: (sizes.append(data.nbytes), download(data, *rest))
    )
    assert "..." in str(x)
    assert sizes == [8 * 8 * 4]


def test_one_number_is_printed_formatted_and_rounded():
    total = gl.array([0, 1.236], np.float32).sum()
    assert (str(total), f"{total:6.1f}", f"{total}") == ("1.236", "   1.2", "1.236")
    assert (str(round(total, 2)), round(total)) == ("1.24", 1)
    assert list(range(gl.arange(3).sum())) == [0, 1, 2]
    assert (2 in gl.eye(2), 1 in gl.eye(2)) == (False, True)


def test_an_array_without_values_says_why():
    x = gl.zeros(3)
    with gl.Graph():
        assert "while a graph is recorded" in str(x)
    x.free()
    assert repr(x) == f"<gl.Array (3,) float64 on {x.device.name}: freed>"
