"""Every built page, opened from disk in Chromium: Sphinx warns of none of these faults."""

import shutil
import socket
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright
from sphinx_external_toc.parsing import parse_toc_yaml

ROOT = Path(__file__).parents[2]
HTML = ROOT / "_build" / "html"
PAGES = [Path(name).with_suffix(".html") for name in parse_toc_yaml(ROOT / "_toc.yml")]

FIND_FAULTS = """async () => {
    await window.MathJax?.startup?.promise;
    const all = selector => [...document.querySelectorAll(selector)];
    const prose = document.querySelector("article").cloneNode(true);
    prose.querySelectorAll("pre, code, .math").forEach(node => node.remove());
    return [
        ...all("mjx-merror").map(node => `TeX error: ${node.dataset.mjxError}`),
        ...all(".math").filter(node => !node.querySelector("mjx-container"))
            .map(node => `maths not rendered: ${node.textContent}`),
        ...all("img").filter(image => !image.naturalWidth)
            .map(image => `broken image: ${image.src}`),
        // A role that was not parsed stays in the prose, or in the maths that surrounds it.
        ...(prose.textContent.match(/\\{glue[^}]*\\}/g) ?? [])
            .map(role => `unresolved glue: ${role}`),
        ...all(".math").filter(node => node.textContent.includes("glue:"))
            .map(node => `unresolved glue: ${node.textContent}`),
        ...all(".pasted-text").filter(node => /^(|nan|np\\..*|tensor.*)$/.test(node.textContent))
            .map(node => `unresolved glue: ${node.textContent}`),
    ];
}"""


@pytest.fixture(scope="module")
def browser(pytestconfig):
    give_up = pytest.fail if pytestconfig.getoption("--require-browser") else pytest.skip
    chromium = shutil.which("chromium")
    if chromium is None:
        give_up("chromium is not on the PATH")
    if not all((HTML / page).exists() for page in PAGES):
        give_up("the book is not built: run `make book`")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


def faults_of(browser, path):
    faults = []

    def block(route):
        faults.append(f"network request: {route.request.url}")
        route.abort()

    with browser.new_context() as context:
        context.route(lambda url: not url.startswith("file:"), block)
        page = context.new_page()
        page.goto(path.as_uri())
        found = page.evaluate(FIND_FAULTS)
    return faults + found


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_the_page_renders_from_disk(browser, page):
    assert faults_of(browser, HTML / page) == []


@pytest.mark.parametrize(
    ("planted", "fault"),
    [
        (r'<span class="math">\(\bm{x}\)</span>', "TeX error"),
        (r'<span class="math">\(\frac{1\)</span>', "maths not rendered"),
        ('<img src="absent.png">', "broken image"),
        ("{glue:text}`gap`", "unresolved glue"),
        (r'<span class="math">\(x = {glue:text}`gap`\)</span>', "unresolved glue"),
        ('<script src="http://127.0.0.1:PORT/a.js"></script>', "network request"),
    ],
)
def test_a_planted_fault_is_seen(browser, tmp_path, planted, fault):
    original = HTML / "book" / "notation.html"
    copy = tmp_path / "page.html"
    with socket.create_server(("127.0.0.1", 0)) as server:
        planted = planted.replace("PORT", str(server.getsockname()[1]))
        page = original.read_text().replace("</h1>", f"</h1>{planted}")
        copy.write_text(page.replace("<head>", f'<head><base href="{original.as_uri()}">'))
        assert {found.split(":")[0] for found in faults_of(browser, copy)} == {fault}
