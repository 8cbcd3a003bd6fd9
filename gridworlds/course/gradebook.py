"""Grading a class: each student's files are read or run, and each answer is graded here."""

import csv
import difflib
import io
import json
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from queue import SimpleQueue
from typing import Any, NamedTuple

from gridworlds.course.assignment import OTHER_COLUMNS, Assignment
from gridworlds.course.questions import CodeQuestion, Question, Verdict
from gridworlds.course.submissions import (
    MAX_FILES,
    Submission,
    format_of,
    one_line,
    read_cells,
    read_table,
)
from gridworlds.course.supervisor import Answers, Supervisor
from gridworlds.support.errors import GridError, listed
from gridworlds.support.interrupts import before_forced_exit, ctrl_c_deferred
from gridworlds.support.spreadsheets import csv_bytes, csv_cell


class Graded(NamedTuple):
    """How a student did on one question."""

    points: float
    message: str
    verdict: Verdict | None = None
    """None if there was no answer that could be graded."""


class Student(NamedTuple):
    name: str
    questions: dict[str, Graded]
    notes: list[str]
    """What went wrong outside the answers, such as a cell that crashed."""
    problems: list[str]
    """What a teacher should look at: the notes, and each answer that was given but not graded."""

    @property
    def total(self) -> float:
        return sum(graded.points for graded in self.questions.values())

    @property
    def is_all_right(self) -> bool:
        return all(graded.points for graded in self.questions.values())


def grade_class(
    assignment: Assignment,
    submissions: Sequence[Submission],
    *,
    jobs: int | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> list[Student]:
    """Grade the submissions, running `jobs` at a time. This runs their code, in no sandbox."""
    jobs = jobs or min(os.process_cpu_count() or 1, 8)
    supervisors = [Supervisor(assignment.seconds, assignment.megabytes) for _ in range(jobs)]
    idle: SimpleQueue[Supervisor] = SimpleQueue()
    for supervisor in supervisors:
        idle.put(supervisor)

    def read(submission: Submission) -> dict[Path, Answers]:
        supervisor = idle.get()
        try:
            return _read_submission(assignment, submission, supervisor)
        finally:
            idle.put(supervisor)

    grader, students, threads = _Grader(assignment), {}, ThreadPoolExecutor(jobs)

    @ctrl_c_deferred()
    def stop() -> None:
        threads.shutdown(wait=False, cancel_futures=True)
        for supervisor in supervisors:
            supervisor.close()
        threads.shutdown()

    with before_forced_exit(stop):
        try:
            progress(0, len(submissions))
            numbers = {threads.submit(read, it): number for number, it in enumerate(submissions)}
            for future in as_completed(numbers):
                number = numbers[future]
                students[number] = grader.grade(submissions[number].student, future.result())
                progress(len(students), len(submissions))
        finally:
            stop()
    return [students[number] for number in sorted(students)]


def _read_submission(
    assignment: Assignment, submission: Submission, supervisor: Supervisor
) -> dict[Path, Answers]:
    files = submission.readable
    if not 0 < len(files) <= MAX_FILES:
        names = ", ".join(one_line(file.name) for file in submission.files[:3]) or "nothing"
        note = f"expected 1 to {MAX_FILES} files of YAML, Python or notebooks, but found "
        return {Path(): Answers(notes=[note + (f"{len(files):,}" if files else names)])}
    wanted = {
        name: question.algorithm if isinstance(question, CodeQuestion) else None
        for name, question in assignment.questions.items()
    }
    found = {}
    for file in files:
        cells = None
        try:
            if format_of(file) == "yaml":
                found[file] = _from_table(*read_table(file), wanted)
            else:
                cells = read_cells(file)
        except GridError as error:
            found[file] = Answers(notes=[str(error).replace(str(file), file.name)])
        if cells is not None:
            found[file] = supervisor.answers(file, cells, wanted, files)
    return found


def _from_table(
    table: dict[str, object], notes: list[str], wanted: dict[str, str | None]
) -> Answers:
    given = [name for name in wanted if table.get(name) is not None]
    in_code = "This answer is code, so it must be in a Python file or a notebook."
    return Answers(
        values={name: table[name] for name in given if not wanted[name]},
        errors={name: in_code for name in given if wanted[name]},
        names=list(table),
        notes=notes,
    )


class _Grader:
    """Grades answers. Many students give the same one, so each is graded once."""

    def __init__(self, assignment: Assignment) -> None:
        self._questions = assignment.questions
        self._known: dict[tuple[str, str], Graded] = {}

    def grade(self, student: str, files: dict[Path, Answers]) -> Student:
        notes = [note for answers in files.values() for note in answers.notes]
        questions, problems = {}, list(notes)
        for name in self._questions:
            graded = self._in_any_file(name, files)
            if graded and graded.verdict is None:
                problems.append(f"{name}: {graded.message}")
            questions[name] = graded or Graded(0, self._describe_missing(name, files))
        if not problems and all(graded.verdict is None for graded in questions.values()):
            problems.append("no question is answered")
        return Student(student, questions, notes, problems)

    def _in_any_file(self, name: str, files: dict[Path, Answers]) -> Graded | None:
        """An answer that can be graded counts before one that cannot, such as a blank function."""
        found = {}
        for file, answers in files.items():
            if name in answers.errors:
                found[file] = Graded(0, answers.errors[name])
            elif not _is_blank(answers.values.get(name)):
                found[file] = self._grade(name, answers.values[name])
        judged = {file: it for file, it in found.items() if it.verdict is not None}
        if len({graded.points for graded in judged.values()}) > 1:
            where = listed(one_line(file.name) for file in judged)
            return Graded(0, f"It is answered differently in {where}; hand in one answer.")
        return next(iter((judged or found).values()), None)

    def _grade(self, name: str, answer: object) -> Graded:
        if (key := (name, json.dumps(answer))) not in self._known:
            self._known[key] = _grade_answer(self._questions[name], answer)
        return self._known[key]

    def _describe_missing(self, name: str, files: dict[Path, Answers]) -> str:
        defined = [it for answers in files.values() for it in answers.names]
        others = [it for it in defined if it.lower() not in self._questions]
        if name not in defined and (nearest := difflib.get_close_matches(name, others, 1, 0.8)):
            return f"No answer. There is a `{nearest[0]}`, but it must be called `{name}`."
        if any(answers.notes for answers in files.values()):
            return "No answer. A problem outside the answers may be why."
        return "No answer."


def _is_blank(answer: Any) -> bool:
    """Nothing is filled in, as in the blank submission."""
    parts = answer.values() if isinstance(answer, dict) else [answer]
    return all(part is None or part in ("", "...", []) for part in parts)


def _grade_answer(question: Question, answer: object) -> Graded:
    try:
        verdict = question.grade(answer)
    except GridError as error:
        return Graded(0, f"It cannot be graded: {error}.")
    except Exception as error:  # one odd answer must not lose the marks of a whole class
        return Graded(0, f"It cannot be graded, as the grader raised {error!r:.200}.")
    return Graded(question.points * verdict.ok, verdict.message, verdict)


def as_csv(assignment: Assignment, students: Sequence[Student]) -> bytes:
    """A row for each student, with the points for each question. All text is in quotes."""
    stream = io.StringIO()
    writer = csv.writer(stream, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    first, *last = OTHER_COLUMNS
    writer.writerow([first, *assignment.questions, *last])
    for student in students:
        points = [
            *(it.points for it in student.questions.values()),
            student.total,
            assignment.points,
        ]
        numbers = [int(it) if it == int(it) else round(it, 6) for it in points]
        problems = one_line(" | ".join(student.problems))[:2_000]
        writer.writerow([csv_cell(student.name), *numbers, csv_cell(problems)])
    return csv_bytes(stream.getvalue())
