import os

import pytest
from playwright.sync_api import expect

from browser import CHROMIUM, chromium, new_page, sign_in
from typolith_gateway.web import BUILT

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    if not (CHROMIUM and (BUILT / "index.html").exists()):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Chromium on the PATH, and `make web`")
    with chromium() as found:
        yield found


@pytest.fixture
def page(browser, live_team):
    """Signed in. The test fails if the page throws, breaks its content policy or asks another site."""
    page, faults = new_page(browser), []
    page.on("pageerror", lambda error: faults.append(error.message))
    page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
    page.on("request", lambda request: live_team.url in request.url or faults.append(request.url))
    sign_in(page, live_team.url, live_team.key)
    expect(page.get_by_text("No jobs yet")).to_be_visible()
    yield page
    page.close()
    assert faults == []
