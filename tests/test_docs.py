import doctest
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import pytest
import torch

import dglgcl
from dglgcl.data.own.options import ReadOptions
from dglgcl.finetuning import FinetuneSettings
from dglgcl.methods import METHODS
from docs.tables import with_current_tables

CHECKOUT = Path(__file__).resolve().parents[1]
PAGES = {
    page.name: examples
    for page in [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]
    if (examples := re.findall(r"```(python|bash)\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
}


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_run(page, cli, request):
    """In order, in one folder. Blocks marked `sh` install or download something, and are not run."""
    if page == "tutorial.md":
        shutil.copytree(request.getfixturevalue("shared_data") / "cora", "data/cora")
    for language, code in PAGES[page]:
        if language == "python":
            with patch.dict(METHODS):
                exec(code, names := {"__name__": __name__})
            assert names["model"].history_.losses if "model" in names else names["vectors"].isfinite().all()
        for line in code.splitlines() if language == "bash" else []:
            if line.startswith("dglgcl "):
                assert cli(line.partition("#")[0].removeprefix("dglgcl "))[1] is None, line
            else:
                subprocess.run(line.replace("python", shlex.quote(sys.executable), 1), shell=True, check=True)


def test_every_link_leads_somewhere():
    for page in [CHECKOUT / "README.md", *CHECKOUT.glob("docs/*.md")]:
        for file, heading in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text("utf-8")):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE) if heading else [""]
            assert heading in {re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings}, (
                page.name,
                heading,
            )


def documented(page, heading):
    table = (CHECKOUT / f"docs/{page}.md").read_text("utf-8").partition(f"## {heading}")[2].partition("\n## ")[0]
    return set(re.findall(r"`(\w+)`", " ".join(re.findall(r"^\|(.*?)\|", table, re.MULTILINE))))


@pytest.mark.parametrize(
    ("page", "settings"), [*((name, m.settings_type) for name, m in METHODS.items()), ("fine-tuning", FinetuneSettings)]
)
def test_every_setting_is_described_and_in_a_table(page, settings):
    assert all(description for _, description in settings.parameters())
    shared = documented("methods", "Shared settings") | documented("readout", "Settings")
    assert documented(page, "Settings") | shared >= set(settings.model_fields)


def test_the_tables_are_current():
    for page in CHECKOUT.glob("docs/*.md"):
        assert with_current_tables(text := page.read_text("utf-8")) == text, "run python docs/tables.py"


@pytest.mark.parametrize("method", METHODS.values())
def test_a_docstrings_example_runs(method):
    example = doctest.DocTestParser().get_doctest(method.__doc__, {"dglgcl": dglgcl, "torch": torch}, "", None, 0)
    assert example.examples and not doctest.DocTestRunner().run(example).failed


def test_every_read_option_is_documented():
    assert documented("own-data", "Read options") == {
        n for n, one in ReadOptions.model_fields.items() if not one.exclude
    }
