"""The manual's examples print what it shows, and its links and lists are right."""

import re
import shutil
from pathlib import Path

import pytest

import wmcore_lite
from tests.docs.examples import is_whole, run_page
from wmcore_lite import client
from wmcore_lite.cli import main

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
# The examples below this comment are run in tests/wmagent/stock/.
UNDER_WMAGENT = "<!-- under WMAgent -->"
WITH_EXAMPLES = [
    page for page in PAGES if re.search("```(console|python)", page.read_text().partition(UNDER_WMAGENT)[0])
]
# The examples below this comment need HTCondor.
ON_A_REAL_POOL = "<!-- on a real pool -->"


@pytest.fixture
def folder(tmp_path):
    shutil.copytree(ROOT / "etc", tmp_path / "etc")
    return tmp_path


def named(page):
    # Installing a package needs an index, and its tests run real jobs.
    marks = [pytest.mark.real] if "$ pip install" in page.read_text() else []
    return pytest.param(page, id=str(page.relative_to(ROOT)), marks=marks)


@pytest.mark.parametrize("page", [named(page) for page in WITH_EXAMPLES])
def test_examples_print_what_the_page_shows(page, folder):
    run_page(folder, page.read_text().partition(ON_A_REAL_POOL)[0], is_whole)


@pytest.mark.real
@pytest.mark.parametrize("page", [named(page) for page in WITH_EXAMPLES if ON_A_REAL_POOL in page.read_text()])
def test_examples_on_a_real_pool(page, folder, condor, apptainer):
    run_page(folder, page.read_text(), is_whole)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (file or page.name)
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in readme] == []


def test_the_reference_has_every_public_name():
    page = (ROOT / "docs/reference/python.md").read_text()
    methods = [name for name in dir(client.Client) if not name.startswith("_")]
    results = [each for each in vars(client).values() if isinstance(each, type) and issubclass(each, client.Result)]
    fields = [field for result in results for field in result.__struct_fields__]
    names = [*wmcore_lite.__all__, *client.__all__, *fields]
    assert [name for name in methods if f"`{name}(" not in page] == []
    assert [name for name in names if not re.search(rf"`{name}\b", page)] == []


def test_the_reference_has_every_command():
    page = (ROOT / "docs/reference/commands.md").read_text()
    assert [name for name in main.commands if f"`{name}" not in page] == []
