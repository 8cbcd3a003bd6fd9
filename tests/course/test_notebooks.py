"""The notebooks run in a real kernel, show what their pages show, and keep the answers apart."""

import base64
import io
import os
import re
import subprocess
import sys
import textwrap
from types import SimpleNamespace
from urllib.parse import unquote

import nbformat
import pytest
from nbclient import NotebookClient
from PIL import Image

import gridworlds as gw
from gridworlds.course.notebooks import course_pages, notebook_name, write_course
from gridworlds.course.self_checks import grade_answer
from tools.pages import BLOCK, ROOT, briefly, with_two_seeds

each_page = pytest.mark.parametrize("page", course_pages(), ids=lambda page: page.stem)
STRICT = """
import warnings
warnings.simplefilter("error")
warnings.filterwarnings("ignore", category=DeprecationWarning, module="matplotlib")  # as in pytest
"""


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    """Reads the students' or the teachers' notebook of a page."""
    folder = tmp_path_factory.mktemp("course")
    write_course(folder)
    write_course(folder, answers=True)
    return lambda page, answers=False: nbformat.read(
        folder / notebook_name(page.name, answers=answers), as_version=4
    )


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def prose(notebook):
    return "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")


def shown_on(page):
    """For each Python block of a page: the output under it, if any, and its pictures' suffixes."""
    text, shown = page.read_text(encoding="utf-8"), []
    starts = [block.start() for block in BLOCK.finditer(text) if block["language"] == "python"]
    for start, end in zip(starts, [*starts[1:], None], strict=True):
        part = text[start:end]
        outputs = [block["body"] for block in BLOCK.finditer(part) if block["title"] == "Output"]
        shown.append((outputs, re.findall(r"!\[.*\]\(.*\.(\w+)\)", part)))
    return shown


def printed_by(cell):
    text = "".join(output.text for output in cell.outputs if output.get("name") == "stdout")
    return "".join(line.rstrip() + "\n" for line in text.splitlines())


def pictures_in(cell):
    """The format of each picture among the outputs. Anything else that is displayed fails."""
    formats = []
    for data in (output.data for output in cell.outputs if "data" in output):
        encoded = data.get("image/png") or re.search('base64,(.*?)"', data["text/html"])[1]
        with Image.open(io.BytesIO(base64.b64decode(encoded))) as image:
            assert image.format == "PNG" or image.n_frames > 2
            formats.append(image.format.lower())
    return formats


@each_page
def test_each_cell_runs_twice_and_shows_what_its_page_shows(page, read, tmp_path, monkeypatch):
    students, teachers = code_cells(read(page)), code_cells(read(page, answers=True))
    expected = dict(zip((it.source for it in teachers), [([], []), *shown_on(page)], strict=True))
    # Up to the first answer the two copies are the same, so the teachers' goes on from there.
    is_answer = ["answer" in cell.metadata.tags for cell in teachers]
    first = [*is_answer, True].index(True)
    assert [it.source for it in teachers[:first]] == [it.source for it in students[:first]]
    runs = []

    def quickly(source):
        return with_two_seeds(briefly(source) if "DQN" in source else source)

    for cell in students[:first]:
        runs += [(cell, quickly(cell.source)), (cell, cell.source)]  # the first is quicker
    runs += [(cell, quickly(cell.source)) for cell in students[first:]]
    for cell in teachers[first:]:
        runs += [(cell, cell.source)] * (1 + ("answer" in cell.metadata.tags))

    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))  # the same checkout
    monkeypatch.delenv("MPLBACKEND", raising=False)
    for name in "IPYTHONDIR", "JUPYTER_DATA_DIR":  # none of the user's own settings or kernels
        monkeypatch.setenv(name, str(tmp_path / "settings"))
    monkeypatch.chdir(tmp_path)
    sources = [STRICT, *(source for _, source in runs), "warnings.resetwarnings()"]
    cells = [nbformat.v4.new_code_cell(source) for source in sources]
    notebook = nbformat.v4.new_notebook(cells=cells, metadata=read(page).metadata)
    NotebookClient(notebook, timeout=900, startup_timeout=300).execute()

    for (cell, source), ran in zip(runs, notebook.cells[1:-1], strict=True):
        outputs, pictures = expected[cell.source]
        assert pictures_in(ran) == pictures, source
        printed = printed_by(ran)
        if source == cell.source and outputs:
            assert [printed] == outputs, source
        if "exercise" in cell.metadata.tags:
            assert printed.startswith("Not yet."), source
            assert "Correct." not in printed, source
    assert {path.name for path in tmp_path.iterdir()} <= {"settings"}


@each_page
def test_only_the_teachers_copy_has_the_answers(page, read):
    text = page.read_text(encoding="utf-8")
    students, teachers = read(page), read(page, answers=True)
    nbformat.validate(students)
    nbformat.validate(teachers)
    exercises = re.split(r"^\*\*\d\. ", text.partition("## Exercises")[2], flags=re.MULTILINE)[1:]
    assert len(exercises) >= 3 or page.name == "index.md"
    assert sum("exercise" in cell.metadata.tags for cell in students.cells) == len(exercises)
    in_students, in_teachers = (
        "\n".join(cell.source for cell in notebook.cells) for notebook in (students, teachers)
    )
    for exercise in exercises:
        _, answer = exercise.split('??? note "Answer"\n')
        words, code = textwrap.dedent(answer).replace("′", "'").split("```python\n")
        lines = re.split(r"\n|\]\(.*?\)", words.strip())  # links change
        for part in *lines, code.partition("\n```")[0]:
            assert part in in_teachers
            assert part not in in_students or len(part) < 20  # the last word of a sentence
    assert not any("assert" in cell.source for cell in code_cells(students))


@each_page
@pytest.mark.parametrize("answers", [False, True])
def test_links_lead_somewhere_and_nothing_is_left_of_the_sites_own_markup(page, read, answers):
    text = prose(read(page, answers))
    notebooks = {notebook_name(it.name, answers=answers): it for it in course_pages()}
    for target in re.findall(r"\]\((?!https://)(.*?)\)", text):
        name, _, anchor = unquote(target).partition("#")
        headings = re.findall(r"^#+ (.*)", prose(read(notebooks[name], answers)), re.MULTILINE)
        assert anchor in ["", *(heading.replace(" ", "-") for heading in headings)]
    assert all((ROOT / path).is_file() for path in re.findall(r"`(docs/.*?)`", text))
    assert re.findall(r"\?\?\?|!!!|!\[|title=|′", text) == []
    assert [line for line in text.splitlines() if line.count("$") % 2] == []


def test_no_notebook_is_written_over_a_students_work(tmp_path):
    paths = write_course(tmp_path / "new" / "folder")
    assert paths == sorted(paths[0].parent.iterdir())
    paths[0].unlink()
    paths[3].write_text("mine")
    with pytest.raises(gw.GridError, match="already exists"):
        write_course(paths[0].parent)
    assert not paths[0].exists()
    assert not set(paths) & set(write_course(paths[0].parent, answers=True, overwrite=True))
    assert paths[3].read_text() == "mine"
    assert write_course(paths[0].parent, overwrite=True) == paths
    assert paths[3].read_text(encoding="utf-8") != "mine"
    with pytest.raises(gw.GridError, match="cannot make the folder"):
        write_course(paths[3])


@pytest.mark.parametrize(
    "url", ["gridworlds", "a.whl", "https://example.org/", "https://example.org/a b.whl", "", 3]
)
def test_the_wheel_is_given_by_its_url(tmp_path, url):
    with pytest.raises(gw.GridError, match=r"URL of a \.whl file"):
        write_course(tmp_path / "course", wheel_url=url)
    assert list(tmp_path.iterdir()) == []


WHEEL = "gridworlds_toolkit-0.2.0-py3-none-any.whl"


@pytest.fixture
def set_up(tmp_path, monkeypatch):
    """Runs a notebook's first cell with nothing installed, and gives what pip is asked for."""
    monkeypatch.chdir(tmp_path)

    def run(number, status=0, **options):
        path = write_course("course", overwrite=True, **options)[number]
        source, commands = code_cells(nbformat.read(path, as_version=4))[0].source, []

        def pip(command, **_):
            commands.append(command)
            return SimpleNamespace(returncode=status, stderr="pip's own words")

        with monkeypatch.context() as patch:
            patch.setattr("importlib.util.find_spec", lambda name: None)
            patch.setattr(subprocess, "run", pip)
            exec(source, {})
        [[*start, requirement]] = commands
        assert start == [sys.executable, "-m", "pip", "install"]
        return requirement

    return run


def test_the_set_up_cell_installs_only_the_teachers_wheel(set_up, tmp_path):
    with pytest.raises(RuntimeError, match="or set WHEEL_URL"):
        set_up(1)
    (tmp_path / WHEEL).touch()
    assert set_up(1) == f"gridworlds-toolkit @ {(tmp_path / WHEEL).as_uri()}"
    url = f'https://example.org/{WHEEL}?a=1&b="2"'
    assert set_up(1, wheel_url=url) == f"gridworlds-toolkit @ {url}"
    assert set_up(-1, wheel_url=url) == f"gridworlds-toolkit[deep] @ {url}"
    with pytest.raises(RuntimeError, match="pip's own words"):
        set_up(1, status=1)


def test_on_colab_the_set_up_cell_asks_for_the_wheel(set_up, tmp_path, monkeypatch):
    files = SimpleNamespace(upload=(tmp_path / WHEEL).touch)
    monkeypatch.setitem(sys.modules, "google.colab", SimpleNamespace(files=files))
    monkeypatch.setitem(sys.modules, "google.colab.files", files)
    assert set_up(1).endswith(WHEEL)


@pytest.mark.parametrize(
    ("answer", "right", "message"),
    [
        (-4.1, -4.0951, "Correct. It is -4.0951."),
        (0, -1e-14, "Correct. It is 0."),
        (-4, -4.0951, "Not yet. -4 is too high."),
        (-5, -4.0951, "Not yet. -5 is too low."),
        (None, 0, "Not yet. The answer is blank."),
        (..., False, "Not yet. The answer is blank."),
        (False, False, "Correct. It is False."),
        (True, False, "Not yet. It is not True."),
        (0, False, "Not yet. The answer must be True or False, not 0."),
        (True, 1, "Not yet. The answer must be a finite number, not True."),
        ("1", 1, "Not yet. The answer must be a finite number, not '1'."),
        (float("nan"), 1, "Not yet. The answer must be a finite number, not nan."),
    ],
)
def test_a_self_check_of_a_number(answer, right, message):
    result = grade_answer(answer, right)
    assert (str(result), bool(result)) == (message, message.startswith("Correct"))
