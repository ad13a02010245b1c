"""The built site and the report, in headless Chromium that may ask nothing of any other host."""

import os
import re
import shutil
import subprocess
import threading
from collections import Counter
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pprint import pformat
from urllib.parse import unquote, urldefrag

import pytest
from example_findings import AWKWARD, example_findings, in_units
from playwright.sync_api import expect, sync_playwright

from structural_fuzzing.report.html import html_report
from structural_fuzzing.report.tables import text_tables
from structural_fuzzing.source import LossName
from tools import NOTEBOOKS, ROOT
from tools.site import documented_names

pytestmark = pytest.mark.docs
SITE = ROOT / "_docs"
DESKTOP = {"width": 1280, "height": 800}
PHONE = {"width": 390, "height": 844}
SURVEY = """() => ({
    ids: [...document.querySelectorAll("[id]")].map(node => node.id),
    links: [...document.querySelectorAll("a[href]")].map(link => link.href),
    broken: [...document.images].filter(image => !image.naturalWidth).map(image => image.src),
    undescribed: [...document.images].filter(image => !image.alt).map(image => image.src),
    // Pandoc leaves a formula that it can't set as TeX in a span.
    unset: [...document.querySelectorAll("span.math")].map(span => span.textContent),
})"""
# Prose, printed text and the reference's entries must wrap. Only code and tables may scroll.
CUT_OFF = """() => [...document.querySelectorAll(".cell-output pre, .entry pre, .entry dd, main p")]
    .filter(node => node.scrollWidth > node.clientWidth + 1)
    .map(node => node.textContent.slice(0, 60))"""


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
    found["cut off"] = page.evaluate(CUT_OFF)
    return found


def test_every_page_is_whole_and_every_link_leads_somewhere(browser, site):
    paths = [path.relative_to(SITE).as_posix() for path in SITE.rglob("*.html")]
    assert len(paths) == len(NOTEBOOKS)
    with watched_page(browser, site) as page:
        pages = {path: survey(page, site + path) for path in paths}
    faults = [
        (path, kind, found[kind])
        for path, found in pages.items()
        for kind in ("broken", "undescribed", "unset", "overflows", "cut off")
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


def test_each_public_name_is_its_own_first_hit(browser, site):
    names = sorted(documented_names())
    typed = {name.lower(): [name] for name in names}
    for name in names:  # A method's bare name may belong to several classes.
        typed.setdefault(name.rpartition(".")[2].lower(), []).append(name)
    with watched_page(browser, site) as page:
        page.goto(site + "index.html")
        box, first = page.locator("#quarto-search input"), page.locator(".search-result-link").first
        for query, meant in typed.items():
            box.fill(query)
            anchors = "|".join(re.escape(name.lower()) for name in meant)
            link = rf"reference\.html\?q={re.escape(query)}#({anchors})$"
            expect(first).to_have_attribute("href", re.compile(link))


def test_a_hit_lands_on_its_entry_which_explains_the_arguments(browser, site):
    with watched_page(browser, site) as page:
        page.goto(site + "index.html")
        page.locator("#quarto-search input").press_sequentially("honest_loss")
        page.locator('.search-result-link[href*="q=honest_loss#"]').first.click()
        page.wait_for_url("**/reference.html*")
        entry = page.locator('[id="study.honest_loss"]')
        expect(entry.locator("h4")).to_be_in_viewport()
        expect(entry.locator("dt .type").first).to_contain_text("recommended")


def test_the_first_screen_shows_a_finding_and_a_figure_that_a_phone_can_read(browser, site):
    with watched_page(browser, site) as page:
        page.goto(site + "index.html")
        figure = page.locator(".showcase img")
        expect(figure).to_be_in_viewport(ratio=1)
        expect(page.locator(".showcase .cell-output:not(:has(img))")).to_be_in_viewport(ratio=1)
        for screen in DESKTOP, PHONE:
            page.set_viewport_size(screen)
            scale = figure.evaluate("image => image.clientWidth / image.naturalWidth")
            assert scale * 10 * 100 / 72 >= 8.5  # pixels, for labels of 10 points at 100 dpi


def test_on_a_phone_the_speed_tables_show_their_ratios(browser, site):
    with watched_page(browser, site) as page:
        page.set_viewport_size(PHONE)
        page.goto(site + "guides/speed.html")
        headings = page.locator("th", has_text=re.compile("ratio|times", re.IGNORECASE)).all()
        edges = [box["x"] + box["width"] for box in (th.bounding_box() for th in headings)]
        assert edges and max(edges) <= PHONE["width"]


def test_mathematics_is_set_in_the_font_that_ships_with_the_site(browser, site):
    with watched_page(browser, site) as page:
        page.goto(site + "held_out_damping.html")
        expect(page.locator(".html-output table").first).to_be_visible()
        page.evaluate("document.fonts.ready")
        tools = page.context.new_cdp_session(page)
        tools.send("DOM.enable")
        tools.send("CSS.enable")
        root = tools.send("DOM.getDocument")["root"]["nodeId"]
        subscript = tools.send("DOM.querySelector", {"nodeId": root, "selector": "msub > mi"})
        [font] = tools.send("CSS.getPlatformFontsForNode", subscript)["fonts"]
        assert font["familyName"] == "STIX Two Math" and font["isCustomFont"]


def test_the_report_needs_nothing_else_and_shows_names_as_typed(browser, tmp_path):
    names = [*AWKWARD, "<script>alert(1)</script>", "bell\a", "x" * 90]
    report = tmp_path / "report.html"
    report.write_text(html_report(example_findings(names)), encoding="utf-8")
    with watched_page(browser, report.as_uri()) as page:
        found = survey(page, report.as_uri())
        assert not found["broken"] and not found["overflows"]
        assert page.locator("figure img").count() == 6 and page.locator("script").count() == 0
        assert {urldefrag(link).fragment for link in found["links"]} <= set(found["ids"])
        assert set(names) <= set(page.locator("td").all_text_contents())


@pytest.mark.parametrize(
    "names",
    [
        ["glucose"],
        [f"number_of_times_at_bat_in_the_season_of_{year}_" for year in range(1960, 1966)],
        [f"Number of times at bat in the season of {year}." for year in range(1960, 1990)],
    ],
    ids=["1", "6", "30"],
)
@pytest.mark.parametrize("unit", [1e6, 8e10])
def test_printed_to_a4_the_report_loses_no_column_and_cuts_no_number(
    names, unit, browser, tmp_path
):
    findings = in_units(example_findings(names, costs=True), unit, LossName("mean squared error"))
    report, printed = tmp_path / "report.html", tmp_path / "report.pdf"
    report.write_text(html_report(findings), encoding="utf-8")
    with watched_page(browser, report.as_uri()) as page:
        page.goto(report.as_uri())
        shown = page.locator("h2").evaluate_all("headings => headings.map(h => h.id)")
        page.pdf(path=printed, format="A4")
    text = subprocess.check_output(["pdftotext", "-raw", printed, "-"], encoding="utf-8")
    tables = [table for name, table in text_tables(findings, 200).items() if name in shown]
    whole = [
        cell
        for table in tables
        for column in table.columns
        if column.numeric or column.heading in ("Verdict", "Relation", "")
        for cell in [column.heading, *column.cells]
    ]
    assert "Verdict" in whole
    assert Counter(" ".join(whole).split()) - Counter(text.split()) == Counter()
    assert all(name.replace(" ", "") in "".join(text.split()) for name in names)
