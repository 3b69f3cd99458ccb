"""The built site's archive, result files, search and API pages."""

import inspect
from pathlib import Path
from zipfile import ZipFile

import pandas as pd
import pytest
from bs4 import BeautifulSoup

import cbc

ROOT = Path(__file__).parents[3]
SITE = ROOT / "_build" / "html"


def parse_page(page):
    return BeautifulSoup((SITE / "book" / page).read_text(encoding="utf-8"), "html.parser")


def test_zip_archive_contains_all_sources():
    archived_names = set(ZipFile(SITE / "cbc.zip").namelist())
    source_paths = [
        path
        for directory in ("cbc", "book", "tests", "benchmarks")
        for path in (ROOT / directory).rglob("*")
        if path.suffix in {".py", ".md", ".ipynb", ".gz", ".toml", ".js", ".json", ".png"}
        and ".ipynb_checkpoints" not in path.parts
    ]
    assert {
        f"cbc/{path.relative_to(ROOT).as_posix()}" for path in source_paths
    } - archived_names == set()
    assert {"cbc/Makefile", "cbc/pyproject.toml", "cbc/requirements.txt"} <= archived_names


def test_result_files_are_listed_and_parsable():
    listed_files = {
        Path(link["href"]).name for link in parse_page("get.html").select("a[href$='.csv']")
    }
    assert listed_files == {path.name for path in (SITE / "results").iterdir()}
    assert all(len(pd.read_csv(SITE / "results" / file_name)) > 1 for file_name in listed_files)


@pytest.mark.parametrize(
    "model_class",
    [cbc.BoostingClassifier, cbc.TreeClassifier, cbc.LinearClassifier, cbc.BoosterClassifier],
)
def test_api_entry_documents_every_parameter(model_class):
    entry = parse_page("api/classifiers.html").find(id=f"cbc.{model_class.__name__}").parent
    documented_names = ", ".join(
        element.text for element in entry.select_one(".field-list dd")("strong")
    )
    assert set(inspect.signature(model_class).parameters) <= set(documented_names.split(", "))


def test_paper_map_code_links_to_api():
    code_elements = parse_page("paper-map.html").select(".bd-article td code")
    assert len(code_elements) > 50
    assert [element.text for element in code_elements if not element.find_parent("a")] == []


@pytest.mark.parametrize(
    ("query", "page"), [("compare", "api/judging.html#cbc.compare"), ("H-measure", "h-measure")]
)
def test_search_ranks_expected_page_in_top_three(browser, query, page):
    tab = browser.new_page(offline=True)
    tab.goto(f"{(SITE / 'search.html').as_uri()}?q={query}")
    tab.get_by_text("Search finished").wait_for()
    links = tab.locator("ul.search > li > a").evaluate_all("all => all.map(link => link.href)")
    assert any(page in link.lower().replace("_", "-") for link in links[:3]), links[:5]
