import os
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from embeddings.errors import InputError
from reader.commands import main
from reader.utils.filesystem import check_output_path, write_atomically, write_text


def test_link_target_is_written_and_keeps_its_mode(tmp_path):
    (target := tmp_path / "target").touch(mode=0o600)
    (link := tmp_path / "link").symlink_to(target)
    write_text(link, "new")
    assert link.is_symlink()
    assert (target.read_text(), stat.S_IMODE(target.stat().st_mode)) == ("new", 0o600)


def test_pipe_is_written_to(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    check_output_path(pipe, [])
    with ThreadPoolExecutor(1) as pool:
        pool.submit(write_text, pipe, "new")
        assert pipe.read_text() == "new"
    assert pipe.is_fifo()


def test_failed_write_leaves_the_old_content_and_no_temporary_file(tmp_path):
    (path := tmp_path / "file").write_text("old")

    def write_and_fail():
        with write_atomically(path) as file:
            file.write(b"new")
            raise OSError(28, "No space left on device")

    with pytest.raises(OSError, match=str(path)):
        write_and_fail()
    assert [item.read_text() for item in tmp_path.iterdir()] == ["old"]


def test_output_may_not_be_an_input_under_any_name(tmp_path):
    (path := tmp_path / "data.json").touch()
    (tmp_path / "other.json").hardlink_to(path)
    for source in (tmp_path, tmp_path / "other.json"):
        with pytest.raises(InputError, match="also an input"):
            check_output_path(path, [source])


@pytest.mark.skipif(not os.access("/dev/full", os.W_OK), reason="needs /dev/full")
def test_command_names_the_file_and_the_fix_for_a_full_disk(sample, capsys):
    assert main(["convert", str(sample / "dev.json"), "--out", "/dev/full"]) == 2
    assert "error: /dev/full: no space left on device; free some disk space" in capsys.readouterr().err


def test_command_does_not_report_a_bug_as_bad_input(monkeypatch):
    monkeypatch.setattr("reader.commands.cache.run_command", lambda arguments: int("a bug"))
    with pytest.raises(ValueError, match="a bug"):
        main(["cache"])
