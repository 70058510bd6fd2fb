import sys

import pytest

from reader.utils.plugins import load_plugins


@pytest.mark.parametrize("is_on_path", [True, False])
def test_importing_from_the_working_directory_leaves_sys_path_unchanged(tmp_path, monkeypatch, is_on_path):
    (tmp_path / "local_plugin.py").touch()
    monkeypatch.chdir(tmp_path)
    if is_on_path:
        monkeypatch.syspath_prepend(tmp_path)
    expected = list(sys.path)
    load_plugins(["local_plugin"])
    assert sys.modules.pop("local_plugin").__file__ == str(tmp_path / "local_plugin.py")
    assert sys.path == expected
