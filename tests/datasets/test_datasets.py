"""The bundled sets, and the full ones from miniature files: in folders, and on a local server."""

import functools
import gzip
import hashlib
import http.server
import io
import tarfile
import threading

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.neighbors import KNeighborsClassifier

import gpulab as gl
from gpulab import datasets
from gpulab.datasets import full

FASHION = datasets.Dataset(*(each[:7] for each in datasets.fashion_mnist_sample()))
IMAGES, LABELS = datasets.cifar10_sample()
CIFAR = datasets.Dataset(IMAGES[:15], LABELS[:15], IMAGES[15:18], LABELS[15:18])


def idx(array):
    header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
    return header + array.astype(np.uint8).tobytes()


def fashion_files():
    pairs = zip(full.FASHION_MNIST_FILES, FASHION, strict=True)
    return {f"{name}.gz": gzip.compress(idx(array), mtime=0) for name, array in pairs}


def cifar_files():
    names = [f"data_batch_{n}.bin" for n in range(1, 6)] + ["test_batch.bin"]
    records = np.c_[LABELS, IMAGES.transpose(0, 3, 1, 2).reshape(20, -1)].astype(np.uint8)
    return {
        f"cifar-10-batches-bin/{name}": records[3 * n : 3 * n + 3].tobytes()
        for n, name in enumerate(names)
    }


def tar(files, mode="w:gz"):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode=mode) as archive:
        for name, data in reversed(files.items()):
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return stream.getvalue()


def write(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


def assert_same(found, expected):
    for one, other in zip(found, expected, strict=True):
        assert_array_equal(one, other, strict=True)
        assert one.flags.writeable and one.flags.c_contiguous


@pytest.mark.parametrize(
    ("load", "shapes", "dtype", "classes", "accuracy"),
    [
        (datasets.gunpoint, [(50, 150), (150, 150)], np.float32, 2, pytest.approx(0.913, abs=1e-3)),
        (datasets.trace, [(100, 275), (100, 275)], np.float32, 4, 0.76),
        (
            datasets.fashion_mnist_sample,
            [(4000, 28, 28), (1000, 28, 28)],
            np.uint8,
            10,
            pytest.approx(0.8, abs=0.03),
        ),
    ],
)
def test_bundled_sets_have_their_known_accuracy(load, shapes, dtype, classes, accuracy):
    x_train, y_train, x_test, y_test = load()
    assert [x_train.shape, x_test.shape] == shapes
    assert (x_train.dtype, y_train.dtype) == (dtype, np.int64)
    assert set(y_train) == set(y_test) == set(range(classes))
    nearest = KNeighborsClassifier(1).fit(x_train.reshape(len(x_train), -1), y_train)
    assert nearest.score(x_test.reshape(len(x_test), -1), y_test) == accuracy


@pytest.mark.parametrize(
    "saved",
    [
        lambda name, data: (name, data),
        lambda name, data: (name.upper(), data),
        lambda name, data: (f"raw/{name}", data),
        lambda name, data: (name, gzip.decompress(data)),
        lambda name, data: (name[:-3], gzip.decompress(data)),
        lambda name, data: (name[:-3].replace("-idx", ".idx"), gzip.decompress(data)),
        lambda name, data: (f"{name[:-3]}/{name[:-3]}", gzip.decompress(data)),
    ],
)
def test_fashion_mnist_as_people_save_it(tmp_path, saved):
    files = dict(saved(*each) for each in fashion_files().items())
    assert_same(datasets.fashion_mnist(str(write(tmp_path / "my données [1]", files))), FASHION)


@pytest.mark.parametrize(
    "files",
    [
        cifar_files(),
        {name.partition("/")[2].upper(): data for name, data in cifar_files().items()},
        {"cifar-10-binary.tar.gz": tar(cifar_files())},
        {"cifar-10-binary.tar": tar(cifar_files(), "w")},
    ],
)
def test_cifar10_as_people_save_it(tmp_path, files):
    assert_same(datasets.cifar10(write(tmp_path, files)), CIFAR)


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("train-images-idx3", gzip.compress(idx(FASHION[0]))[:500], "damaged or incomplete"),
        ("train-images-idx3", idx(FASHION[0])[:-1], "takes 5,488 bytes, and there are 5,487"),
        ("train-images-idx3", idx(FASHION[0]) + b"\r", "there are 5,489"),
        ("train-images-idx3", idx(FASHION[0][:, 1:]), r"has \(27, 28\)"),
        ("train-images-idx3", idx(FASHION[1]), "not an IDX file of images"),
        ("t10k-labels-idx1", b"<!DOCTYPE html>", "starts with b'<!DOCTYPE"),
        ("t10k-labels-idx1", b"", "not an IDX file of labels"),
        ("t10k-labels-idx1", idx(FASHION[3][:6]), "7 images, but .* 6 labels"),
        ("t10k-labels-idx1", idx(np.full(7, 10)), "but has 10"),
    ],
    ids=range(9),
)
def test_a_bad_idx_file_is_named(tmp_path, name, data, message):
    write(tmp_path, fashion_files() | {f"{name}-ubyte.gz": data})
    with pytest.raises(gl.DataError, match=message) as error:
        datasets.fashion_mnist(tmp_path)
    assert name in str(error.value)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (tar(cifar_files())[:9000], "damaged or incomplete"),
        (b"<!DOCTYPE html>", "damaged or incomplete"),
        (tar({"cifar-10-batches-py/test_batch": b"1"}), "lacks data_batch_1.bin.*binary version"),
        (tar({"test_batch.bin": bytes(100)}), "test_batch.bin in .* this has 100"),
    ],
    ids=range(4),
)
def test_a_bad_archive_is_named(tmp_path, data, message):
    with pytest.raises(gl.DataError, match=message):
        datasets.cifar10(write(tmp_path, {"cifar-10-binary.tar.gz": data}))


def test_a_wrong_folder_is_explained(tmp_path):
    with pytest.raises(FileNotFoundError, match="no folder"):
        datasets.cifar10(tmp_path / "absent")
    with pytest.raises(FileNotFoundError, match=r"no data_batch_1\.bin or cifar-10-binary"):
        datasets.cifar10(tmp_path)
    for name in ("digits", "fashion"):
        write(tmp_path / name, fashion_files())
    with pytest.raises(gl.DataError, match=r"digits and .*fashion\. Pass one"):
        datasets.fashion_mnist(tmp_path)
    with pytest.raises(gl.DataError, match="is a file"):
        datasets.fashion_mnist(next(tmp_path.glob("*/*.gz")))


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The folder of a local server, which stands in for both sets' hosts."""
    files = fashion_files() | {"cifar-10-binary.tar.gz": tar(cifar_files())}
    folder = write(tmp_path / "served", files)
    digests = {name[:-3]: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        url = f"http://127.0.0.1:{server.server_port}/"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("GPULAB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(full, "CIFAR10_URL", f"{url}cifar-10-binary.tar.gz")
        monkeypatch.setattr(full, "CIFAR10_SHA256", digests.pop("cifar-10-binary.tar"))
        monkeypatch.setattr(full, "FASHION_MNIST_URL", url)
        monkeypatch.setattr(full, "FASHION_MNIST_FILES", digests)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield folder
        server.shutdown()


@pytest.mark.parametrize(
    ("load", "expected"), [(datasets.fashion_mnist, FASHION), (datasets.cifar10, CIFAR)]
)
def test_a_download_is_kept_and_mended(served, tmp_path, load, expected):
    assert_same(load(), expected)
    next(tmp_path.glob("cache/datasets/*")).write_bytes(b"damaged")
    assert_same(load(), expected)
    for file in served.iterdir():
        file.unlink()
    assert_same(load(), expected)


def test_a_failed_download_leaves_nothing(served, tmp_path):
    (served / "cifar-10-binary.tar.gz").write_bytes(b"something else")
    with pytest.raises(gl.DataError, match=r"(?s)SHA256.*pass their folder"):
        datasets.cifar10()
    (served / "cifar-10-binary.tar.gz").unlink()
    with pytest.raises(gl.DataError, match="404"):
        datasets.cifar10()
    assert not list(tmp_path.glob("cache/datasets/*"))
