import shlex
import shutil
from contextlib import chdir

import pytest
from playwright.sync_api import sync_playwright

from ratiolearn.cli import main


@pytest.fixture(scope="module")
def browser(pytestconfig):
    give_up = pytest.fail if pytestconfig.getoption("--require-browser") else pytest.skip
    chromium = shutil.which("chromium")
    if chromium is None:
        give_up("chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="session")
def separate():
    """Runs `ratiolearn separate` in a folder, and returns the path of its report."""

    def separate(folder, arguments):
        with chdir(folder):
            main(["separate", *shlex.split(arguments), "--out", "out", "--quiet"])
        return folder / "out" / "report.html"

    return separate
