import pytest
from playwright.sync_api import expect, sync_playwright

from tests.harness.tools import tool

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
expect.set_options(timeout=30_000)


@pytest.fixture
def page():
    """Not shared between tests, since playwright's loop would be in the way of the asynchronous ones."""
    program = tool("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program, args=QUIET) as browser:
        page, errors = browser.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        assert errors == []


def test_from_the_overview_to_an_item_by_keyboard(page, served):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(served.address)
    main = page.locator("main")
    for words in ("daily", "sitemap", "<img src=x"):
        expect(main).to_contain_text(words)
    page.get_by_role("link", name="Items", exact=True).press("Enter")
    page.get_by_role("searchbox").fill("p1")
    page.keyboard.press("Enter")
    expect(main).not_to_contain_text("/p0")
    main.get_by_role("link", name="/p1").press("Enter")
    expect(main).to_contain_text("refresh")
    expect(main.locator("svg").first).to_be_visible()
    assert "hacked" not in page.title()
    assert all(url.startswith(served.address) for url in asked)


def test_it_fits_a_phone_and_follows_the_colour_scheme(page, served):
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto(served.address)
    expect(page.locator("main")).to_contain_text("daily")
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    backgrounds = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2


def test_it_asks_for_the_token(page, project, site):
    project.configure(urls=list(map(site.url, site.stock(1))), daemon={"listen": "127.0.0.1:0", "api_token": "hunter2"})
    page.goto(project.start().address)
    page.locator("input[type=password]").fill("hunter2")
    page.keyboard.press("Enter")
    expect(page.locator("main")).to_contain_text("daily")
