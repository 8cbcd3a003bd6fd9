"""Grading a class: whatever one submission does, it costs only its own marks."""

import contextlib
import csv
import json
import os
import signal
import subprocess
import sys
import time
from html.parser import HTMLParser
from pathlib import Path

import nbformat
import pytest

from benchmarks.course import write_class
from gridworlds.course import supervisor
from gridworlds.course.assignment import load_assignment
from gridworlds.course.feedback import page_names
from gridworlds.course.gradebook import grade_class
from gridworlds.course.questions import PolicyQuestion
from gridworlds.course.submissions import find_submissions

ASSIGNMENT = """
seconds: 0.3
megabytes: 100
questions:
  update: {kind: code, algorithm: td0, points: 2}
  walk: {kind: policy, world: {map: [S.G, ...]}}
  pit: {kind: reward, world: CheapPit-v0, change: pit, ending: goal, points: 0.5}
"""
UPDATE = """
def update(v, step, lr, gamma):
    future = 0 if step.terminated else v[step.next_state]
    v[step.state] += lr * (step.reward + gamma * future - v[step.state])
"""
OTHERS = "walk = ['>>G', '...']\npit = -10\n"
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it needs /proc or a cap on memory")


def notebook(*cells):
    return json.dumps(nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, cells)]))


def write(folder, files):
    for name, content in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())


def graded(folder, files, assignment=ASSIGNMENT):
    write(folder / "class", files)
    write(folder, {"homework.yaml": assignment})
    submissions = find_submissions(folder / "class")
    students = grade_class(load_assignment(folder / "homework.yaml"), submissions, jobs=2)
    return {student.name: student for student in students}


ACCIDENTS = {  # what it does, and what the student is told
    "hangs": ("while True: pass", "stopped after 0.3 s of CPU time"),
    "sleeps": ("import time\nwhile True: time.sleep(60)", "stopped after 0.3 s of CPU time"),
    "catches": ("while 1:\n  try:\n    while 1: 0\n  except: 0", "stopped after 0.3 s of CPU time"),
    "prints": ("while True: print('x' * 999)", "stopped after 0.3 s of CPU time"),
    "waits": ("import threading; threading.Event().wait()", "stopped after 3 s on the clock"),
    "aborts": ("import os; os.abort()", "ended Python"),
    "leaves": ("import os; os._exit(0)", "ended Python, with exit code 0"),
    "exits": ("import sys; sys.exit(1)", "SystemExit"),
    "interrupts": ("raise KeyboardInterrupt", "KeyboardInterrupt"),
    "asks": ("input()", "EOFError"),
    "recurses": ("def f(): f()\nf()", "RecursionError"),
    "shells": ("import os; os.system('echo')", "may not start"),
    "spawns": ("import subprocess; subprocess.run('echo')", "may not start"),
}
if sys.platform == "linux":
    ACCIDENTS |= {
        "forks": ("import os\nfor _ in range(2): os.fork()", "may not start"),
        "hoards": ("x = []\nwhile True: x.append(bytes(10**7))", "over 100 MB of memory"),
        "writes": ("open('log', 'wb').truncate(10**9)", "File too large"),
    }


@pytest.fixture(scope="module")
def accidents(tmp_path_factory):
    files = {}
    for name, (code, _) in ACCIDENTS.items():
        files[f"{name} at the top.py"] = f"{UPDATE}\n{code}\n{OTHERS}"
        body = code.replace("\n", "\n    ")
        files[f"{name} in an answer.py"] = f"{OTHERS}def update(*_):\n    {body}"
    return graded(tmp_path_factory.mktemp("accidents"), files)


def test_an_accident_costs_only_the_answer_that_it_is_in(accidents):
    for name, (_, message) in ACCIDENTS.items():
        at_the_top, in_an_answer = (
            accidents[f"{name} at the top"],
            accidents[f"{name} in an answer"],
        )
        assert (at_the_top.total, in_an_answer.total) == (3.5, 1.5), name
        assert message in at_the_top.notes[0]
        assert message in in_an_answer.questions["update"].message


def test_once_time_is_short_only_definitions_and_answers_run(tmp_path):
    code = "while True: pass\n" * 20 + UPDATE + "walk = '>>G ...'.split()\npit = -10"
    [student] = graded(tmp_path, {"slow.py": code}).values()
    assert student.total == 3.5
    assert sum("was stopped" in note for note in student.notes) == 3


@on_linux
def test_time_off_the_processor_does_not_count(tmp_path):
    code = f"{UPDATE}{OTHERS}import select\npit = 0\npit = select.select([], [], [], 1) and -9"
    assert graded(tmp_path, {"patient.py": code})["patient"].total == 3.5


def test_submissions_do_not_touch_each_other_or_their_folder(tmp_path):
    spoil = "import numpy; numpy.array = None\nopen('made.txt', 'w')\nopen(__file__, 'w')"
    files = {f"{n}.py": spoil for n in "abc"} | {"random.py": "1 / 0", "z.py": UPDATE + OTHERS}
    assert graded(tmp_path, files)["z"].total == 3.5
    assert {it.name: it.read_text() for it in (tmp_path / "class").iterdir()} == files


def test_an_answer_comes_back_as_plain_data_and_never_as_a_pickle(tmp_path):
    hit = str(tmp_path / "hit")
    trap = f"class A:\n  def __reduce__(self): return open, ({hit!r}, 'w')\nwalk = A()"
    numbers = "import fractions, numpy as np\nPit = {'pit': fractions.Fraction(-19, 2)}\n"
    students = graded(
        tmp_path,
        {
            "object.py": trap,
            "arrays.py": numbers + "walk = {np.int64(s): np.uint8(1) for s in range(6)}",
            "large.py": "walk = '>' * 2**21\npit = []; pit.append(pit)",
        },
    )
    assert not (tmp_path / "hit").exists()
    assert "not A" in students["object"].questions["walk"].message
    assert students["arrays"].total == 1.5
    assert "too large" in students["large"].problems[0]
    assert "RecursionError" in students["large"].problems[1]


def test_files_as_students_save_and_name_them(tmp_path):
    code, table = UPDATE + OTHERS, "walk: |\n  >>G\n  ...\npit: -10\n"
    full = {
        "Windows.PY": ("\ufeff" + code).replace("\n", "\r\n"),
        "notepad.py.txt": code,
        "coded.py": f"# coding: gbk\n# 作业\n{code}".encode("gbk"),
        "accents.py": f"{code}# déjà vu\nprint('é')".encode("cp1252"),
        "j.r. smith (1).ipynb.json": notebook("%load_ext x\ndisplay(1)", "1 / 0", code),
        "main.py": f"from __future__ import annotations\n{UPDATE}\nif __name__ == '__main__':\n"
        "  import dataclasses\n  @dataclasses.dataclass\n  class A: x: Later\n"
        "  walk, pit = ['>>G', '...'], -10",
        "two files.py": UPDATE,
        "two Files.yml": table,
        "two files.pdf": "%PDF",
        "Moodle_7_assignsubmission_file/hw/answers.ipynb": notebook("from mine import *", OTHERS),
        "Moodle_7_assignsubmission_file/hw/mine.py": UPDATE,
        "Moodle_7_assignsubmission_file/hw/blank.py": "def update(*_): raise NotImplementedError",
        "Moodle_7_assignsubmission_file/.ipynb_checkpoints/old.ipynb": notebook("pit = 0"),
    }
    clutter = {".DS_Store": "", "Thumbs.db": "", "__MACOSX/._a.py": "", "~$a.docx": "", "a.py~": ""}
    tables = {
        "table.YAML": ("\ufeff" + table.replace("pit", "Pit")).replace("\n", "\r\n"),
        "heading.json": json.dumps({"name": "A", "answers": {"walk": ">>G\n...", "pit": -10}}),
    }
    broken = {
        "word.docx": ("PK", "but found word.docx"),
        "cut.ipynb": (notebook(code)[:-20], "not a whole notebook"),
        "wide.py": (code.encode("utf-16"), "not UTF-8"),
        "tabs.yaml": ("pit:\n\tpit: -10", "tabs.yaml, line 2"),
        "empty.py": ("", "no question is answered"),
        "in yaml.yaml": ("update: pass", "must be in a Python file"),
        "long.py": ("#" * 2**21, "past the limit"),
    }
    others = {"hedges/a.yaml": "pit: -10", "hedges/b.yaml": "pit: -1", "typo.py": "walks = 1"}
    files = full | clutter | tables | others | {name: it[0] for name, it in broken.items()}
    students = graded(tmp_path, files)

    names = "Windows", "notepad", "coded", "accents", "j.r. smith (1)", "main", "two Files"
    expected = dict.fromkeys([*names, "Moodle_7_assignsubmission_file"], 3.5)
    expected |= {"table": 1.5, "heading": 1.5, "hedges": 0, "typo": 0}
    expected |= {Path(name).stem: 0 for name in broken}
    assert {name: student.total for name, student in students.items()} == expected
    for name, (_, problem) in broken.items():
        assert problem in students[Path(name).stem].problems[0]
    assert "answered differently in a.yaml and b.yaml" in students["hedges"].problems[0]
    assert "There is a `walks`" in students["typo"].questions["walk"].message


def test_it_works_with_no_fork_as_on_windows_and_macos(tmp_path, monkeypatch):
    start = "from gridworlds.course import supervisor as s; s._START_METHOD = 'spawn'; s.serve()"
    monkeypatch.setattr(supervisor, "_SERVE", start)
    student = graded(tmp_path, {"a.py": f"{OTHERS}def update(*_):\n  while True: pass"})["a"]
    assert student.total == 1.5
    assert "CPU time" in student.problems[0]


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_a_made_up_class_gets_the_marks_that_it_was_made_to_get(run, tmp_path, reported):
    (tmp_path / "class").mkdir()
    totals = write_class(tmp_path / "class", 10)
    for hangs in "student-003.ipynb", "student-007.py":  # for the 5 s of the shipped assignment
        (tmp_path / "class" / hangs).unlink()
        del totals[Path(hangs).stem]
    run("grade planning class --csv class/marks.csv")
    marks = rows(tmp_path / "class/marks.csv")
    assert {row["student"]: int(row["total"]) for row in marks} == totals
    assert {row["problems"] for row in marks} == {""}
    assert "Grading: 8/8 submissions" in reported
    pages = [page.read_text() for page in (tmp_path / "class/marks-feedback").iterdir()]
    assert len(pages) == 8
    assert any("<svg" in page for page in pages)
    assert any("Yours gives" in page for page in pages)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


@on_linux
def test_names_and_messages_stay_text(run, tmp_path):
    names = ["=1+1", '@a,"b"', "<img src=x>", "Zoe\u0308\u3000李", "a\x1b[2J\nb", "007", "\udcff"]
    files = {f"class/{name}.yaml": "pit: <script>\x41</script>" for name in names}
    write(
        tmp_path, files | {"homework.yaml": ASSIGNMENT, "class/-2.py": "raise OSError('<b>\\x1b')"}
    )
    printed = run("grade homework.yaml class --csv marks.csv --feedback pages")
    assert "\x1b" not in printed.out
    shown = ["'-2", "007", "<img src=x>", "'=1+1", '\'@a,"b"', r"\udcff", r"a\x1b[2J b", "Zoë 李"]
    assert [row["student"] for row in rows(tmp_path / "marks.csv")] == shown
    pages = [*map(Page, (tmp_path / "pages").iterdir())]
    assert len(pages) == len(shown)
    assert not {"img", "script", "b"} & set.union(*(page.tags for page in pages))
    for text in "<img src=x>", "<script>", "<b>":
        assert any(text in page.text for page in pages)


def test_pages_have_names_that_every_system_keeps_apart():
    names = list(page_names(["Al", "al", "a/b", "a:b", "..", "CON", "", "李" * 200]))
    expected = ["Al", "al (2)", "a_b", "a_b (2)", "__", "CON (2)", "_", "李" * 66]
    assert names == [f"{name}.html" for name in expected]


def test_outputs_are_checked_before_any_code_runs_and_are_no_submissions(run, tmp_path):
    code = f"open({str(tmp_path / 'ran')!r}, 'w')"
    write(
        tmp_path, {"homework.yaml": ASSIGNMENT, "a.py": code, "m.csv": "", "m-feedback/a.html": ""}
    )
    assert "m.csv already exists" in run("grade homework.yaml . --csv m.csv", 2).err
    assert "a.html already exists" in run("grade homework.yaml a.py --feedback m-feedback", 2).err
    assert "may be a submission" in run("grade homework.yaml . --csv a.py --force", 2).err
    assert "cannot read nowhere" in run("grade homework.yaml nowhere", 2).err
    assert "did you mean 'planning'" in run("grade planing .", 2).err
    assert not (tmp_path / "ran").exists()
    run("grade homework.yaml . --csv m.csv --force")
    assert [row["student"] for row in rows(tmp_path / "m.csv")] == ["a"]


def test_a_student_fills_in_a_blank_and_checks_it(run, tmp_path):
    write(tmp_path, {"homework.yaml": ASSIGNMENT.replace("  update:", "#")})
    run("assignment homework.yaml out")
    nbformat.validate(nbformat.read(tmp_path / "out/answers.ipynb", 4))
    for blank in "py", "ipynb", "yaml":
        assert run(f"grade homework.yaml out/answers.{blank}", 1).out.count("No answer.") == 2
    text = (mine := tmp_path / "out/answers.yaml").read_text()
    mine.write_text(
        text.replace("walk: |", "walk: |\n  >>G\n  ...").replace("  pit:\n", "  pit: -9")
    )
    assert "Total: 1.5 of 1.5" in run("grade homework.yaml out/answers.yaml").out
    assert "already exists" in run("assignment homework.yaml out", 2).err

    run("assignment learning out --force")
    assert load_assignment("out/learning.yaml") == load_assignment("learning")


def test_the_course_command_writes_notebooks_and_replaces_them_only_if_forced(run, tmp_path):
    written = run("course notebooks --answers").out.splitlines()
    assert len(written) == len(list(tmp_path.glob("notebooks/*answers.ipynb"))) > 0
    assert "already exists" in run("course notebooks --answers", 2).err
    run("course notebooks --answers --force")


def is_running(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False


def wait_until(condition):
    for _ in range(1200):
        if condition():
            return
        time.sleep(0.05)
    pytest.fail("it never happened")


@on_linux
@pytest.mark.parametrize(("stop", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, -15)])
def test_stopping_the_grader_leaves_no_process_and_no_file(tmp_path, stop, status):
    code = f"import os\nopen(f'{tmp_path}/pids/{{os.getpid()}} {{os.getppid()}}', 'w')\nwhile 1: 0"
    assignment = "seconds: 600\nquestions: {q: {kind: code, algorithm: td0}}"
    write(tmp_path, {"homework.yaml": assignment} | {f"class/{n}.py": code for n in "abc"})
    for folder in "pids", "temp":
        (tmp_path / folder).mkdir()
    command = "grade homework.yaml class --csv marks.csv --jobs 2"
    # A test run in the background ignores Ctrl-C, and its children would inherit that.
    hearing = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    with subprocess.Popen(
        [
            sys.executable,
            "-c",
            f"{hearing}; from gridworlds.cli import main; main()",
            *command.split(),
        ],
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(tmp_path / "temp")},
        stderr=subprocess.PIPE,
    ) as grader:
        try:
            wait_until(lambda: len(list((tmp_path / "pids").iterdir())) == 2)
        finally:
            grader.send_signal(stop)
        errors = grader.communicate(timeout=60)[1]
    assert (grader.returncode, b"Traceback" in errors) == (status, False)
    pids = [pid for path in (tmp_path / "pids").iterdir() for pid in path.name.split()]
    wait_until(lambda: not any(map(is_running, pids)))
    assert len(pids) == 4
    assert not (tmp_path / "marks.csv").exists()
    assert stop != signal.SIGINT or not any((tmp_path / "temp").iterdir())


def points(student):
    return [it.points for it in student.questions.values()]


def test_an_error_in_yaml_costs_only_the_answer_that_it_is_in(tmp_path):
    files = {
        "arrows.yaml": "pit: -10\r\nwalk:\r\n  - >>G\r\n  - ...\r\n",
        "twice.yaml": "pit: -10\nwalk: >>G\npit: 0\n",
    }
    students = graded(tmp_path, files)
    assert points(students["arrows"]) == [0, 0, 0.5]
    assert "arrows.yaml, line 3" in students["arrows"].problems[0]
    assert students["twice"].total == 0


def test_a_policy_whose_keys_are_not_states_is_not_graded_as_another(tmp_path):
    files = {"cells.py": "walk = {(0, 0): 1, (0, 1): 1}", "states.yaml": "walk: {0: 1, 1: 1}"}
    students = graded(tmp_path, files)
    assert "keys must be states" in students["cells"].problems[0]
    assert points(students["states"]) == [0, 1, 0]


def test_an_accent_in_either_form_is_one_student(tmp_path):
    students = graded(tmp_path, {"Zoe\u0301.yaml": "pit: -10", "Zo\u00e9.py": UPDATE})
    assert points(students["Zo\u00e9"]) == [2, 0, 0.5]


def test_hangs_cost_neither_what_came_before_nor_a_guarded_import(tmp_path):
    hangs = "while True: pass\n" * 3
    code = f"low = float(-10)\n{hangs}try: import math\nexcept: pass\npit = math.floor(low)"
    assert points(graded(tmp_path, {"slow.py": code})["slow"]) == [0, 0, 0.5]


def test_the_code_under_a_cell_magic_may_be_indented(tmp_path):
    cells = notebook("%%time\n  pit = -10", f"# why?\n%%prun -q{UPDATE}")
    student = graded(tmp_path, {"timed.ipynb": cells})["timed"]
    assert (points(student), student.problems) == ([2, 0, 0.5], [])


def test_a_policy_by_state_earns_nothing_for_a_state_that_it_leaves_out():
    question = PolicyQuestion(world={"map": ["G", ".", "S"]})
    assert question.grade({"1": 0, "2": 0}).ok
    with pytest.raises(ValueError, match="comes to state 1"):
        question.grade({"2": 0})
