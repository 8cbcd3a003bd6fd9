"""One piece of work through two labs: the command's, and then `gw.open_lab` in a real kernel."""

import asyncio
import contextlib
import http.server
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import gridworlds as gw
from tests.lab.driving import Tab, expect, run_lab

GIVEN = "map: |  # my own\n  S...G\n"


@pytest.fixture
def folder(window, tmp_path, monkeypatch):
    """Where a lab was stopped, after a cell was painted and a line typed with no connection."""
    if os.name != "posix":
        pytest.skip("the browser is a shell script")
    (tmp_path / "mine.yaml").write_text(GIVEN)
    os.mkfifo(arguments := tmp_path / "arguments")
    (browser := tmp_path / "browser").write_text(f'#!/bin/sh\necho "$@" > "{arguments}"\n')
    browser.chmod(0o700)
    monkeypatch.setenv("BROWSER", str(browser))
    with (
        run_lab(tmp_path, "mine.yaml", "--browser", state=tmp_path) as lab,
        window.new_page() as page,
    ):
        opened = arguments.read_text().strip()
        assert lab.url not in opened  # other users can read a program's arguments
        assert Path.from_uri(opened).parent.stat().st_mode & 0o077 == 0
        page.goto(opened, wait_until="commit")
        page.wait_for_url(lab.url)
        tab = Tab(page)
        tab.paint("H", (0, 2))
        expect(tab.editor).to_contain_text("S.H.G")
        window.set_offline(True)
        try:
            expect(page.locator(".offline")).to_be_visible()
            tab.type_at_top("# offline\n")
            page.wait_for_timeout(16_000)  # after 10 s, the server has forgotten the page
        finally:
            with page.expect_event("load"):
                window.set_offline(False)
        tab.wait_until_ready()
        assert tab.text == "# offline\nname: mine\nmap: |  # my own\n  S.H.G\n"
        assert lab.interrupt() == ""
    return tmp_path


def test_a_cell_shows_the_lab_with_the_last_ones_work_and_gives_it_back(
    window, folder, monkeypatch
):
    monkeypatch.setenv("XDG_STATE_HOME", str(folder))
    cells = [
        "import gridworlds as gw\nlab = gw.open_lab('mine.yaml')",
        "import time\nwhile lab.world.height == 1: time.sleep(0.01)\n"
        "lab.close()\nprint(lab.world.map, lab.text.startswith('# offline'))",
    ]
    notebook = nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, cells)])
    is_shown = threading.Event()
    client = NotebookClient(
        notebook,
        timeout=120,
        resources={"metadata": {"path": folder}},
        on_cell_executed=lambda **_: is_shown.set(),
    )
    # The kernel's client and the browser's each need a thread's event loop to themselves.
    with ThreadPoolExecutor() as pool, window.new_page() as page, serving(folder) as site:
        running = pool.submit(asyncio.run, client.async_execute())
        running.add_done_callback(lambda _: is_shown.set())
        is_shown.wait()
        [shown] = notebook.cells[0].outputs
        (folder / "index.html").write_text(shown.data["text/html"])
        page.goto(site)
        frame = page.frame_locator("iframe")
        expect(frame.get_by_text("Your edits are restored")).to_be_visible()
        text = frame.locator(".cm-content")
        expect(text).to_contain_text("offline")
        frame.get_by_role("button", name="Undo").click()
        expect(text).not_to_contain_text("offline")
        frame.get_by_role("button", name="Open", exact=True).click()
        frame.locator(".drafts .q-item").last.click()
        expect(text).to_contain_text("offline")
        frame.get_by_role("spinbutton", name="columns").fill("6")
        page.keyboard.press("Enter")
        expect(text).to_contain_text("S.H.G.")
        page.reload()
        frame.get_by_role("spinbutton", name="rows").fill("2")
        page.keyboard.press("Enter")
        running.result()
    assert notebook.cells[1].outputs[0].text == "('S.H.G.', '......') True\n"
    assert (folder / "mine.yaml").read_text() == GIVEN


@contextlib.contextmanager
def serving(folder):
    """Another site, as Jupyter's page is."""
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://localhost:{server.server_port}/"
        finally:
            server.shutdown()


def test_a_missing_extra_or_a_world_too_large_is_refused_at_once(monkeypatch):
    with pytest.raises(gw.GridError, match="1 to 100 rows and columns"):
        gw.open_lab(gw.GridSpec(map="S" + "." * 100))
    monkeypatch.setitem(sys.modules, "nicegui", None)
    with pytest.raises(gw.GridError, match="needs the 'lab' extra"):
        gw.open_lab()
