import os

import pytest

from gpulab.files import atomic_write


def test_an_interrupted_write_keeps_the_old_file(tmp_path):
    path = tmp_path / "marks.csv"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as temporary:
        temporary.write_text("half of the n")
        raise KeyboardInterrupt
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("marks.csv", "old")]


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX links and permissions")
def test_a_link_and_permissions_survive(tmp_path):
    path, link = tmp_path / "file", tmp_path / "link"
    path.write_text("old")
    path.chmod(0o600)
    link.symlink_to(path)
    with atomic_write(link) as temporary:
        temporary.write_text("new")
    assert link.is_symlink() and path.read_text() == "new"
    assert path.stat().st_mode & 0o777 == 0o600


def test_an_error_names_the_users_path(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent.marks\.csv"):  # noqa: SIM117
        with atomic_write(tmp_path / "absent" / "marks.csv") as temporary:
            temporary.write_text("new")
