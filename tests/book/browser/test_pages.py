"""Open every page of the built book from disk, offline, in headless Chromium at phone width."""

from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

import pytest
from bs4 import BeautifulSoup
from playwright.sync_api import Page, expect

ROOT = Path(__file__).parents[3]
BUILD_DIRECTORY = ROOT / "_build" / "html" / "book"
PAGES = sorted(path.stem for path in (ROOT / "book").iterdir() if path.suffix in {".md", ".ipynb"})
PHONE_VIEWPORT = {"width": 375, "height": 800}
DESKTOP_VIEWPORT = {"width": 1280, "height": 800}


@dataclass
class LoadedPage:
    page: Page
    requests: list[str]
    errors: list[str]


@pytest.fixture(scope="module", params=PAGES)
def loaded_page(browser, request):
    assert BUILD_DIRECTORY.is_dir(), "run `make book` first"
    page = browser.new_page(viewport=PHONE_VIEWPORT, offline=True)
    requests, errors = [], []
    page.on("request", lambda page_request: requests.append(page_request.url))
    page.on("requestfailed", lambda page_request: errors.append(f"cannot load {page_request.url}"))
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.on(
        "console",
        lambda console_message: (
            console_message.type == "error" and errors.append(console_message.text)
        ),
    )
    page.goto((BUILD_DIRECTORY / f"{request.param}.html").as_uri())
    page.evaluate("window.MathJax?.startup.promise")
    # Expand all collapsed elements, so that solutions and hidden code are checked too.
    page.locator(".bd-article details").evaluate_all("all => all.forEach(d => d.open = true)")
    page.locator(".toggle-hidden").evaluate_all(
        "all => all.forEach(box => box.classList.remove('toggle-hidden'))"
    )
    for chart in page.locator(".slider-chart").all():
        expect(chart.locator("output").first).to_be_visible()
    yield LoadedPage(page, requests, errors)
    page.close()


@contextmanager
def use_viewport(page, viewport):
    def resize_viewport(size):
        if page.viewport_size != size:
            page.set_viewport_size(size)
            page.wait_for_timeout(400)  # wait for the menu transition and chart rendering

    resize_viewport(viewport)
    try:
        yield
    finally:
        resize_viewport(PHONE_VIEWPORT)


@cache
def read_anchors(path):
    document = BeautifulSoup(path.read_text(encoding="utf-8"), "html.parser")
    return {element["id"] for element in document.find_all(id=True)}


def is_valid_link(url):
    url_parts = urlsplit(url)
    path = Path(url2pathname(url_parts.path))
    return path.is_file() and (
        not url_parts.fragment or unquote(url_parts.fragment) in read_anchors(path)
    )


def test_formulas_render(loaded_page):
    unrendered_selector = ".bd-article .math:not(:has(mjx-container))"
    unknown_command = "mjx-assistive-mml mtext[mathcolor='red']"
    failed_formulas = loaded_page.page.locator(
        f"{unrendered_selector}, mjx-merror, {unknown_command}"
    )
    assert (
        failed_formulas.evaluate_all("all => all.map(e => e.dataset.mjxError ?? e.textContent)")
        == []
    )


def test_internal_links_resolve(loaded_page):
    urls = loaded_page.page.locator("a[href]").evaluate_all("all => all.map(link => link.href)")
    internal_urls = {url for url in urls if url.startswith("file:")}
    assert internal_urls
    assert sorted(url for url in internal_urls if not is_valid_link(url)) == []


def test_images_have_alt_text(loaded_page):
    assert loaded_page.page.locator(".cell_output img:not(.book-figure)").count() == 0


def test_page_has_no_horizontal_overflow(loaded_page):
    # The theme may clip the article's overflow, so check the article as well as the page.
    elements = loaded_page.page.locator("html, .bd-article")
    assert max(elements.evaluate_all("all => all.map(e => e.scrollWidth - e.clientWidth)")) <= 1


def set_slider(page, slider, value):
    slider.fill(value)
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")


def test_each_slider_changes_its_chart(loaded_page):
    def get_marks(chart):
        return chart.locator(".role-mark").evaluate_all("all => all.map(mark => mark.innerHTML)")

    for chart in loaded_page.page.locator(".slider-chart").all():
        for slider in chart.locator("input[type=range]").all():
            initial_value, renderings = slider.input_value(), []
            for value in ("0", slider.get_attribute("max"), initial_value):
                set_slider(loaded_page.page, slider, value)
                renderings.append(get_marks(chart))
            assert renderings[0] != renderings[1]


# Text, panels and rules must lie inside the SVG, and each curve inside its panel.
FIND_OVERFLOW_SCRIPT = """svg => {
  const outside = (part, whole) => {
    const [a, b] = [part.getBoundingClientRect(), whole.getBoundingClientRect()];
    const excess = Math.max(b.left - a.left, a.right - b.right, b.top - a.top, a.bottom - b.bottom);
    return (a.width || a.height) && excess > 3;
  };
  const panelOf = mark => mark.closest(".role-scope").querySelector("path.background");
  const labels = [...svg.querySelectorAll("text, .role-scope > g > path.background")];
  const marks = [...svg.querySelectorAll(".role-mark path, .role-mark line")];
  const panel = mark => panelOf(mark.closest(".role-scope:has(.role-axis)"));
  return [...labels.filter(e => outside(e, svg)), ...marks.filter(e => outside(e, panel(e)))]
    .map(e => e.textContent || e.getAttribute("stroke") || "a panel");
}"""


@pytest.mark.parametrize("viewport", [DESKTOP_VIEWPORT, PHONE_VIEWPORT], ids=["desktop", "phone"])
def test_charts_do_not_overflow_at_slider_extremes(loaded_page, viewport):
    with use_viewport(loaded_page.page, viewport):
        for chart in loaded_page.page.locator(".slider-chart").all():
            sliders = chart.locator("input[type=range]").all()
            for extreme_values in product(
                *(("0", slider.get_attribute("max")) for slider in sliders)
            ):
                for slider, value in zip(sliders, extreme_values):
                    set_slider(loaded_page.page, slider, value)
                assert chart.locator("svg").evaluate(FIND_OVERFLOW_SCRIPT) == [], extreme_values


def test_code_and_formulas_do_not_overflow_on_desktop(loaded_page):
    with use_viewport(loaded_page.page, DESKTOP_VIEWPORT):
        elements = loaded_page.page.locator(".bd-article :is(pre, div.math)")
        overflow_script = (
            "all => all.filter(e => e.scrollWidth > e.clientWidth + 2).map(e => e.textContent)"
        )
        assert [text[:80] for text in elements.evaluate_all(overflow_script)] == []


def test_overflowing_elements_have_scroll_indicator_on_phone(loaded_page):
    elements = loaded_page.page.locator(".bd-article :is(div.math, .book-table):not(.scrolls)")
    assert not elements.evaluate_all("all => all.some(e => e.scrollWidth > e.clientWidth + 2)")


def test_menu_opens(loaded_page):
    loaded_page.page.locator(".bd-header-article .primary-toggle").click()
    expect(loaded_page.page.get_by_role("navigation", name="Main")).to_be_in_viewport()
    loaded_page.page.keyboard.press("Escape")


def test_page_makes_no_network_requests(loaded_page):
    assert [url for url in loaded_page.requests if not url.startswith(("file:", "data:"))] == []


def test_scripts_run_without_error(loaded_page):
    assert loaded_page.errors == []
