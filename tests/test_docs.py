"""Runs each page's examples, in order, in a folder that holds a copy of etc/.

A block with a title is written to that file. A `python` block is run, by pytest if its title is test_*.py. In a
`console` block, each `$` line is run and must succeed, and the lines below it must be in its output; `...` is any text.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)


def run(folder, *command):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    done = subprocess.run(
        command, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
    )
    assert done.returncode == 0, f"{command[-1]}\n{done.stdout}"
    return done.stdout


def run_console(folder, text):
    for step in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
        command, *shown = step.splitlines()
        output = re.sub(r" +", " ", run(folder, "bash", "-o", "pipefail", "-c", command))
        for line in shown:
            pattern = ".*".join(re.escape(part) for part in " ".join(line.split()).split("..."))
            assert re.search(pattern, output), f"{command}\nlacks: {line}\n{output}"


@pytest.mark.parametrize(
    "page",
    [
        # Installing a package needs an index, and its tests run real jobs.
        pytest.param(page, id=page.name, marks=[pytest.mark.real] if "$ pip install" in text else [])
        for page in PAGES
        if re.search("```(console|python)", text := page.read_text())
    ],
)
def test_examples_do_what_the_page_shows(page, tmp_path):
    shutil.copytree(ROOT / "etc", tmp_path / "etc")
    for language, title, text in BLOCK.findall(page.read_text()):
        if title:
            (tmp_path / title).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / title).write_text(text)
        if language == "console":
            run_console(tmp_path, text)
        elif language == "python" and title.startswith("test_"):
            run(tmp_path, sys.executable, "-m", "pytest", "-q", title)
        elif language == "python" and not title:
            run(tmp_path, sys.executable, "-c", text)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
