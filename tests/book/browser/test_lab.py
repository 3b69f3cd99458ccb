"""Browser tests of a copy of the book served by `make lab`."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect

ROOT = Path(__file__).parents[3]
TIMEOUT_MS = 60_000


@pytest.fixture(scope="module")
def server_url(tmp_path_factory):
    home_directory = tmp_path_factory.mktemp("lab")
    book_directory = shutil.copytree(ROOT / "book", home_directory / "book")
    directory_variables = ["JUPYTER_DATA_DIR", "JUPYTER_CONFIG_DIR", "JUPYTERLAB_WORKSPACES_DIR"]
    with subprocess.Popen(
        ["make", "lab", f"LAB={book_directory} --no-browser --allow-root --port=0"],
        cwd=ROOT,
        env=os.environ
        | {
            variable_name: str(home_directory / variable_name)
            for variable_name in directory_variables
        },
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as server:
        try:
            matches = (re.search(r"http://localhost\S+token=\w+", line) for line in server.stderr)
            yield next(filter(None, matches))[0]
        finally:
            os.killpg(server.pid, signal.SIGTERM)


@pytest.fixture
def lab_page(browser, server_url):
    page = browser.new_page(viewport={"width": 1280, "height": 800})
    page.set_default_timeout(TIMEOUT_MS)
    expect.set_options(timeout=TIMEOUT_MS)
    page.goto(server_url)
    expect(page.locator(".vega-embed input[type=range]").first).to_be_visible()
    yield page
    page.close()


def follow_link(lab_page, link_text, file_stem):
    """Click `link_text` on the start page, and return the tab of the file `file_stem`."""
    lab_page.get_by_role("tabpanel", name="00-start").get_by_role(
        "link", name=link_text
    ).first.click()
    return lab_page.get_by_role("tabpanel", name=file_stem)


def run_chapter_with_settings(lab_page, chapter, settings):
    expect(lab_page.locator(".jp-StatusBar-Widget")).to_contain_text("Idle")
    cell = chapter.locator(".jp-CodeCell").first
    cell.scroll_into_view_if_needed()
    cell.locator(".cm-content").click()
    lab_page.keyboard.press("ControlOrMeta+End")
    lab_page.keyboard.insert_text(f"\n{settings}")
    lab_page.get_by_role("menuitem", name="Run").click()
    lab_page.locator('[data-command="runmenu:run-all"]').click()


def test_start_page_slider_hides_step_index(lab_page):
    expect(lab_page.get_by_role("heading", name="Where to start")).to_be_attached()
    expect(lab_page.locator(".vega-bind input + span").first).to_be_hidden()


def test_chapter_uses_settings_and_collapses_solutions(lab_page):
    chapter = follow_link(lab_page, "1. Costs and the Bayes rule", "01-costs")
    expect(chapter).to_contain_text("the threshold is 0.0909")
    run_chapter_with_settings(lab_page, chapter, "false_positive, false_negative = 20, 60")
    expect(chapter).to_contain_text("the threshold is 0.25")
    expect(chapter.locator(".jp-InputPrompt", has_text="*")).to_have_count(0)
    assert chapter.locator("[data-mime-type='application/vnd.jupyter.stderr']").count() == 0
    solution = chapter.locator(".jp-OutputArea details").first
    expect(solution.locator("pre")).to_be_hidden()
    solution.locator("summary").click()
    expect(solution.locator("pre")).to_be_visible()


def test_citation_opens_bibliography(lab_page):
    expect(follow_link(lab_page, "Rybizki (2014)", "bibliography")).to_contain_text(
        "IWQW Discussion Paper"
    )


def test_conclusions_link_opens_study_with_progress_bar(lab_page):
    conclusions_tab = follow_link(lab_page, "Conclusions", "conclusions")
    conclusions_tab.get_by_role("link", name="Replicate", exact=True).click()
    chapter = lab_page.get_by_role("tabpanel", name="12-boosting-study")
    expect(chapter.get_by_role("heading", name="Do we get the paper")).to_be_in_viewport()
    run_chapter_with_settings(lab_page, chapter, "replications = 100")
    expect(chapter).to_contain_text(re.compile(r"Replications: +\d+%"))
