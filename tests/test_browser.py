"""The built site and the report, in headless Chromium that may ask nothing of any other host."""

import os
import shutil
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pprint import pformat
from urllib.parse import unquote, urldefrag

import pytest
from example_findings import AWKWARD, example_findings
from playwright.sync_api import expect, sync_playwright

from structural_fuzzing.report.html import html_report
from tools import NOTEBOOKS, ROOT

pytestmark = pytest.mark.docs
SITE = ROOT / "_docs"
DESKTOP, PHONE = {"width": 1400, "height": 900}, {"width": 375, "height": 700}
SURVEY = """() => ({
    ids: [...document.querySelectorAll("[id]")].map(node => node.id),
    links: [...document.querySelectorAll("a[href]")].map(link => link.href),
    broken: [...document.images].filter(image => !image.naturalWidth).map(image => image.src),
    // Pandoc leaves a formula that it can't set as TeX in a span.
    unset: [...document.querySelectorAll("span.math")].map(span => span.textContent),
})"""


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *message):
        pass


@pytest.fixture(scope="module")
def site():
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=SITE)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture(scope="module")
def browser():
    path = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    assert path, "Put chromium on the PATH, or set CHROMIUM to a browser of that family."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@contextmanager
def watched_page(browser, home):
    """A page on which an error, or a request for anything but `home`, fails the test."""
    page, faults = browser.new_page(viewport=DESKTOP), []

    def refuse(route):
        faults.append((page.url, f"asked for {route.request.url}"))
        route.abort()

    page.route(lambda url: not url.startswith(home), refuse)
    page.on("pageerror", lambda error: faults.append((page.url, str(error))))
    page.on("console", lambda line: line.type == "error" and faults.append((page.url, line.text)))
    yield page
    page.close()
    assert not faults, pformat(faults)


def survey(page, url):
    page.set_viewport_size(DESKTOP)
    page.goto(url)
    found = page.evaluate(SURVEY)
    page.set_viewport_size(PHONE)
    found["overflows"] = page.evaluate("document.documentElement.scrollWidth > innerWidth")
    return found


def test_every_page_is_whole_and_every_link_leads_somewhere(browser, site):
    paths = [path.relative_to(SITE).as_posix() for path in SITE.rglob("*.html")]
    assert len(paths) == len(NOTEBOOKS)
    with watched_page(browser, site) as page:
        pages = {path: survey(page, site + path) for path in paths}
    faults = [
        (path, kind, found[kind])
        for path, found in pages.items()
        for kind in ("broken", "unset", "overflows")
        if found[kind]
    ]
    for path, found in pages.items():
        for link in filter(lambda link: link.startswith(site), found["links"]):
            target, anchor = urldefrag(unquote(link.removeprefix(site)))
            there = pages.get(target or "index.html")
            # A notebook that is linked as a file was not recognised as a page.
            is_file = (SITE / target).is_file() and not target.endswith((".html", ".ipynb"))
            if not (is_file or (there and anchor in ["", *there["ids"]])):
                faults.append((path, "link", link))
    assert not faults, pformat(faults)


def test_search_finds_a_function(browser, site):
    with watched_page(browser, site) as page:
        page.goto(site + "index.html")
        page.locator("#quarto-search input").press_sequentially("find_adversarial_threshold")
        page.locator('.search-result-link[href*="reference.html"]').first.click()
        expect(page.locator("#find_adversarial_threshold")).to_contain_text("n_steps")


def test_mathematics_and_tables_are_set(browser, site):
    with watched_page(browser, site) as page:
        page.goto(site + "held_out_damping.html")
        expect(page.locator('math[display="block"]').first).to_be_visible()
        expect(page.locator(".html-output table").first).to_be_visible()


def test_the_report_needs_nothing_else_and_shows_names_as_typed(browser, tmp_path):
    names = [*AWKWARD, "<script>alert(1)</script>", "bell\a", "x" * 90]
    report = tmp_path / "report.html"
    report.write_text(html_report(example_findings(names)), encoding="utf-8")
    with watched_page(browser, report.as_uri()) as page:
        found = survey(page, report.as_uri())
        assert not found["broken"] and not found["overflows"]
        assert page.locator("figure img").count() == 5 and page.locator("script").count() == 0
        assert {urldefrag(link).fragment for link in found["links"]} <= set(found["ids"])
        assert set(names) <= set(page.locator("td").all_text_contents())
