import os

import pytest

from tests.lab.driving import LAPTOP, Tab, find_browser, open_browser, run_lab


@pytest.fixture(scope="session")
def lab(tmp_path_factory):
    """One lab for all the tests. Whatever they do, it must log no error and write no file."""
    folder = tmp_path_factory.mktemp("lab")
    (folder / "private.txt").write_text("not for the page")
    with run_lab(folder, "Cliff-v0") as running:
        yield running
        assert running.interrupt() == ""
        assert running.process.returncode == 130
    assert [path.name for path in folder.iterdir()] == ["private.txt"]


@pytest.fixture(scope="module")
def window(lab):
    if find_browser() is None:
        reason = "there is no Chromium on PATH or in GRIDWORLDS_BROWSER to test the lab's page in"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    with open_browser() as browser:
        window = browser.new_context(viewport=LAPTOP)
        # This tab keeps the site's process alive, and with it the scripts that it has compiled.
        window.new_page().goto(f"{lab.url}favicon.ico")
        yield window


@pytest.fixture
def tab(window, lab):
    """A new tab. Whatever is done in it, it must raise no error and ask nothing of other hosts."""
    page, errors, urls = window.new_page(), [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda said: said.type == "error" and errors.append(said.text))
    page.on("request", lambda request: urls.append(request.url))
    yield Tab(page, lab.url)
    for each in window.pages[1:]:
        each.close()
    assert errors == []
    assert [url for url in urls if not url.startswith((lab.url, "data:", "blob:"))] == []
