import re
from pathlib import Path

import pytest

from dglgcl.finetuning import FinetuneSettings
from dglgcl.methods import METHODS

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


def documented(page, heading):
    table = (CHECKOUT / f"docs/{page}.md").read_text().partition(f"## {heading}")[2].partition("\n## ")[0]
    return set(re.findall(r"`(\w+)`", " ".join(re.findall(r"^\|(.*?)\|", table, re.MULTILINE))))


@pytest.mark.parametrize(
    ("page", "settings"), [*((name, m.settings_type) for name, m in METHODS.items()), ("fine-tuning", FinetuneSettings)]
)
def test_every_setting_is_documented(page, settings):
    assert documented(page, "Settings") | documented("library", "Shared settings") == set(settings.model_fields)
