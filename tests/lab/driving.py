"""Starting a lab and a browser, and using the page as a person would."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

PATIENCE = 90_000
"""Milliseconds to wait for anything. With no cache, the first race compiles its agents."""
LAPTOP = {"width": 1366, "height": 768}
_BROWSERS = "chromium", "chromium-browser", "google-chrome", "chrome"
_OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]

expect.set_options(timeout=PATIENCE)


def find_browser():
    """The program that GRIDWORLDS_BROWSER names, or else Chromium on PATH, or None."""
    names = [chosen] if (chosen := os.environ.get("GRIDWORLDS_BROWSER")) else _BROWSERS
    return next(filter(None, map(shutil.which, names)), None)


@contextlib.contextmanager
def open_browser():
    with sync_playwright() as playwright:
        options = [*_OFFLINE, "--process-per-site"]
        browser = playwright.chromium.launch(executable_path=find_browser(), args=options)
        yield browser
        browser.close()


class Lab(NamedTuple):
    url: str
    process: subprocess.Popen
    folder: Path

    @property
    def port(self):
        return urlsplit(self.url).port

    def interrupt(self):
        """Press Ctrl-C, which reaches all its processes. Gives what it said on standard error."""
        os.killpg(self.process.pid, signal.SIGINT)
        return self.process.communicate(timeout=60)[1]


@contextlib.contextmanager
def run_lab(folder, *arguments, state=None):
    """Its drafts go under the folder `state`; by default, a new one."""
    if os.name != "posix":
        pytest.skip("needs a process group, to press Ctrl-C in")
    command = [sys.executable, "-m", "gridworlds", "lab", "--no-browser", *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with contextlib.ExitStack() as stack:
        state = state or stack.enter_context(tempfile.TemporaryDirectory())
        env = os.environ | {"XDG_STATE_HOME": str(state)}
        lab = subprocess.Popen(command, cwd=folder, env=env, start_new_session=True, **pipes)
        stack.enter_context(lab)
        try:
            address = re.search(r"http://\S+", lab.stdout.readline())
            assert address, lab.stderr.read()
            yield Lab(address[0], lab, Path(folder))
        finally:
            if lab.poll() is None:
                os.killpg(lab.pid, signal.SIGKILL)


class Tab:
    """The lab, in one tab of the browser."""

    def __init__(self, page, url=None):
        self.page = page
        page.set_default_timeout(PATIENCE)
        self.map = page.locator(".map svg")
        self.verdict = page.locator(".verdict")
        self.problem = page.locator(".problem")
        self.error = page.locator(".error")
        self.editor = page.locator(".cm-content")
        if url:
            page.goto(url)
        self.wait_until_ready()

    def wait_until_ready(self):
        expect(self.verdict).to_contain_text("audit")
        expect(self.editor).to_be_attached()

    def reload(self):
        self.page.reload()
        self.wait_until_ready()

    def click(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def open(self, world_id):
        self.click("Open")
        self.page.locator(".q-menu").get_by_text(world_id, exact=True).click()
        expect(self.page.locator(".q-menu")).to_have_count(0)
        expect(self.map).to_have_attribute("aria-label", world_id)

    def open_file(self, path):
        self.click("Open")
        with self.page.expect_file_chooser() as chooser:
            self.page.get_by_text("A file…").click()
        chooser.value.set_files(path)

    def type_world(self, text):
        self.editor.click()
        self.page.keyboard.press("ControlOrMeta+a")
        self.page.keyboard.insert_text(text)

    def type_at_top(self, text):
        self.editor.focus()
        self.page.keyboard.press("ControlOrMeta+Home")
        self.page.keyboard.type(text)

    @property
    def text(self):
        """All that is in the YAML pane, once the server has answered any typing."""
        self.page.wait_for_function("yamlPane.editor && !yamlPane.unanswered")
        return self.page.evaluate("String(yamlPane.editor.state.doc)")

    def point_of(self, row, column):
        """Where the middle of a cell is on the screen."""
        return self.page.evaluate(
            """([y, x]) => {
                const matrix = document.querySelector(".map svg").getScreenCTM();
                const point = new DOMPoint(x + 0.5, y + 0.5).matrixTransform(matrix);
                return [point.x, point.y];
            }""",
            [row, column],
        )

    def paint(self, glyph, *cells):
        """One stroke of the brush, through these cells."""
        brush = self.page.locator(f'.brush[data-glyph="{glyph}"]')
        brush.click()
        expect(brush).to_have_attribute("aria-pressed", "true")
        self._drag([self.point_of(*cell) for cell in cells])

    def parameter(self, name):
        return self.page.locator(f'.parameter[data-parameter="{name}"]')

    def point_on(self, name, share):
        """Where a share of the way along a slider is on the screen."""
        box = self.parameter(name).locator(".q-slider__track").bounding_box()
        return box["x"] + share * box["width"], box["y"] + box["height"] / 2

    def drag(self, name, *shares):
        self._drag([self.point_on(name, share) for share in shares], steps=4)

    def enter(self, label, number):
        box = self.page.get_by_role("spinbutton", name=label, exact=True)
        box.fill(str(number))
        box.press("Enter")

    def choose(self, menu, option):
        self.page.get_by_role("combobox", name=menu, exact=True).click()
        self.page.get_by_role("option", name=option, exact=True).click()
        expect(self.page.locator(".q-menu")).to_have_count(0)

    def set_mode(self, mode):
        self.click(mode)
        expect(self.page.locator(f".panel.{mode.lower()}")).to_be_visible()

    def set_setting(self, name, text):
        """One of the agents' settings, for a race."""
        box = self.page.get_by_role("textbox", name=name, exact=True)
        box.fill(text)
        box.press("Enter")

    def download(self, what, folder):
        with self.page.expect_download() as pending:
            self.click(f"Download the {what}")
        pending.value.save_as(path := folder / pending.value.suggested_filename)
        return path

    def wait_for_sweeps(self):
        expect(self.page.locator(".bar.stale")).to_have_count(0)

    def _drag(self, points, steps=1):
        self.page.mouse.move(*points[0])
        self.page.mouse.down()
        for point in points[1:]:
            self.page.mouse.move(*point, steps=steps)
        self.page.mouse.up()
