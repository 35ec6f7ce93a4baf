import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from experiments.bench.page_timing import QUIET


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@pytest.fixture
def page(request, browser, outputs):
    """The page of the test file's own `outputs`, offline, at the width in `request.param`.

    Every test also asserts that nothing was logged to the console, and that only files were asked for.
    """
    width = getattr(request, "param", 1200)
    context = browser.new_context(viewport={"width": width, "height": 800}, offline=True, has_touch=width < 500)
    context.grant_permissions(["clipboard-read", "clipboard-write"])
    page, problems = context.new_page(), []
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", problems.append)
    page.on("request", lambda asked: asked.url.startswith(("file:", "blob:", "data:")) or problems.append(asked.url))
    page.goto((outputs / "reports/index.html").as_uri())
    expect.set_options(timeout=30_000)
    yield page
    context.close()
    assert problems == []
