import pytest

import gpulab as gl
from gpulab.backends.emulator import printing

COUNT = r"""__global__ void count(int n) {
    for (int i = 0; n < 0 || i < n; i++) printf(TEXT, i);
}"""


def counter(text=r'"%d\n"'):
    return gl.compile(COUNT, {"TEXT": text}).count


def test_a_launch_that_ends_prints_everything(emulator, capsys):
    counter()(3000, grid=1, block=1)
    assert capsys.readouterr().out.split() == [str(i) for i in range(3000)]


@pytest.mark.parametrize(
    ("text", "grid", "block"), [(r'"%d\n"', 1, 1), ('"%d"', 1, 32), (r'"%d\n"', 256, 256)]
)
def test_an_endless_loop_prints_little_and_keeps_to_its_budget(
    emulator, monkeypatch, capsys, text, grid, block
):
    formatted, original = [], printing._format
    monkeypatch.setattr(printing, "_format", lambda *a: formatted.append(a) or original(*a))
    monkeypatch.setenv("GPULAB_HANG_SECONDS", "0.2")
    with pytest.raises(gl.KernelFault, match="does not seem to end"):
        counter(text)(-1, grid=grid, block=block)
    output = capsys.readouterr().out
    assert output.startswith("0") and "left out" in output
    assert output.count("\n") < 60 and len(output) < 6000
    assert len(formatted) < 20_000  # at 10 microseconds each
