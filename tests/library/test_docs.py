import re
from pathlib import Path

import pytest

from dglgcl.methods.sublime.settings import SublimeSettings

CHECKOUT = Path(__file__).resolve().parents[2]
EXAMPLES = [
    pytest.param(code, id=page.name)
    for page in [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]
    for code in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
]


@pytest.mark.parametrize("code", EXAMPLES)
def test_the_examples_run(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(code, names)
    assert names["model"].history_.losses


def test_every_setting_is_documented():
    table = (CHECKOUT / "docs/sublime.md").read_text().partition("## Settings")[2].partition("\n## ")[0]
    first_cells = " ".join(re.findall(r"^\|(.*?)\|", table, re.MULTILINE))
    assert set(re.findall(r"`(\w+)`", first_cells)) == set(SublimeSettings.model_fields)
