"""Use the page in a browser, as a reader does."""

import csv
import io
from pathlib import Path

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect


def go(page, state):
    page.evaluate("state => location.hash = state", state)


def drawn(page, name):
    figure = page.locator(f"figure[data-chart={name}]")
    figure.scroll_into_view_if_needed()
    expect(figure.locator("svg")).to_be_visible()
    expect(figure).not_to_have_attribute("aria-busy", "true")
    return figure


def download(page, holder, form):
    if holder.locator(".export select").count():
        holder.locator(".export select").select_option(form)
    page.wait_for_timeout(110)  # Chromium drops any download after the tenth in a second
    with page.expect_download() as started:
        holder.locator("[data-act=download]").click()
    return Path(started.value.path()).read_bytes()


def rows_in(page, holder):
    """Download a table or a figure's values, as a dict for each row."""
    return list(csv.DictReader(io.StringIO(download(page, holder, "CSV").decode())))


def check_fits_and_is_accessible(page):
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth") and page.locator("i, b b b").count() == 0
    found = Axe().run(page).response["violations"]
    assert [(one["id"], one["nodes"][0]["html"]) for one in found if one["impact"] in ("serious", "critical")] == []
