import shutil

import pytest


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("Chromium is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser):
    """Opens some HTML. The test fails if the page asks for anything or logs an error."""
    page = browser.new_page()
    faults = []
    page.route("**/*", lambda route: (faults.append(route.request.url), route.abort()))
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", faults.append)

    def visit(html, width=1000):
        page.set_viewport_size({"width": width, "height": 800})
        page.set_content(html)
        return page

    yield visit
    page.close()
    assert faults == []
