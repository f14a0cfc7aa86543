import sys

import pytest

from dglgcl.cli import main
from tests.support import save_toy


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    save_toy("toy.npz")

    def run(line):
        """What was printed, and the error or None. Standard error is kept in `said`."""
        monkeypatch.setattr(sys, "argv", ["dglgcl", *line.split()])
        with pytest.raises(SystemExit) as stopped:
            main()
        printed, run.said = capsys.readouterr()
        return printed, stopped.value.code or None

    return run
