"""Finding each student's files in a folder, and reading YAML, Python and notebooks."""

import contextlib
import importlib.util
import itertools
import json
import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from gridworlds.course.assignment import MAX_CHARACTERS, MAX_QUESTIONS, read_short_text
from gridworlds.spec.base import tidy_name
from gridworlds.spec.files import read_text
from gridworlds.spec.parsing import Document
from gridworlds.support.errors import GridError, printable
from gridworlds.support.files import FilePath, as_path, is_same_file

MAX_FILES = 10
"""Of YAML, Python and notebooks, from one student."""

# A browser or an editor may add a second suffix, as in answers.py.txt.
_SUFFIX = re.compile(r"\.(py|ipynb|yaml|yml|json|txt)(\.(py|ipynb|yaml|yml|json|txt))*$", re.I)
_CLUTTER = re.compile(r"\..*|~\$.*|.*~|__MACOSX|__pycache__|thumbs\.db|desktop\.ini|venv", re.I)
_BEGINS_AN_ANSWER = re.compile(r"^\w[\w -]{0,80}:", re.M)
_DEEPEST = 4


class Submission(NamedTuple):
    student: str
    """The name of the file or the folder, on one line and safe to print."""
    files: list[Path]

    @property
    def readable(self) -> list[Path]:
        return [file for file in self.files if format_of(file)]


def find_submissions(folder: FilePath, without: Sequence[FilePath] = ()) -> list[Submission]:
    """Each file or folder in `folder` is a student's; names that differ only in case are one.

    If `folder` is a file, that is the one submission.
    """
    path = as_path(folder)
    found: dict[str, Submission] = {}
    try:
        for entry in [path] if path.is_file() else _entries(path):
            if entry is path or not any(is_same_file(entry, other) for other in without):
                stem = _SUFFIX.sub("", entry.name) if format_of(entry) else entry.stem
                name = unicodedata.normalize("NFC", entry.name if entry.is_dir() else stem)
                own = found.setdefault(name.casefold(), Submission(one_line(name), []))
                own.files.extend(_files_in(entry))
    except OSError as error:
        raise GridError(printable(f"cannot read {error.filename}: {error.strerror}")) from None
    if not found:
        raise GridError(printable(f"there are no submissions in {folder}"))
    return sorted(found.values(), key=lambda submission: submission.student.casefold())


def one_line(name: str) -> str:
    """A file's name for people to read. macOS stores é as two characters."""
    return printable(" ".join(unicodedata.normalize("NFC", name).split()))


def _entries(folder: Path) -> list[Path]:
    return sorted(entry for entry in folder.iterdir() if not _CLUTTER.fullmatch(entry.name))


def _files_in(entry: Path, depth: int = 0) -> Iterator[Path]:
    with contextlib.suppress(OSError):  # the student's row will say that nothing was found
        if entry.is_file():
            yield entry
        elif entry.is_dir() and depth < _DEEPEST and not (depth and entry.is_symlink()):
            for inner in _entries(entry):
                yield from _files_in(inner, depth + 1)


def format_of(file: Path) -> str | None:
    """`python`, `notebook` or `yaml`, which also reads JSON; None for any other file."""
    suffix = _SUFFIX.search(file.name)
    return suffix and {"py": "python", "ipynb": "notebook"}.get(suffix[1].lower(), "yaml")


def read_table(file: Path) -> tuple[dict[str, object], list[str]]:
    """The answers in a YAML file, by name, and its errors. An error costs the answer it is in."""
    name, text = one_line(file.name), read_short_text(file)
    try:
        return _parse_table(text, name), []
    except GridError:
        starts = [found.start() for found in _BEGINS_AN_ANSWER.finditer(text)]
        if not 1 < len(starts) <= 2 * MAX_QUESTIONS:
            raise
        answers, errors = dict[str, object](), []
        for start, end in itertools.pairwise([0, *starts[1:], len(text)]):
            try:  # the blank lines keep the numbers of the lines in a message
                found = _parse_table("\n" * text.count("\n", 0, start) + text[start:end], name)
            except GridError as error:
                errors.append(str(error))
                continue
            if answers.keys() & found.keys():
                raise
            answers |= found
        if not errors:
            raise
        return answers, errors


def _parse_table(text: str, name: str) -> dict[str, object]:
    table = Document(text, name, root=("answers",)).value
    if not isinstance(table, dict | None):
        raise GridError(f"{name}: expected each question's name, a colon, a blank and its answer")
    answers = {str(tidy_name(key)): value for key, value in (table or {}).items()}
    if len(answers) < len(table or {}):
        raise GridError(f"{name}: a name is given twice, in different spellings")
    inner = answers.get("answers")
    if isinstance(inner, dict):  # all of them may be under one heading
        return {str(tidy_name(key)): value for key, value in inner.items()} | answers
    return answers


def read_cells(file: Path) -> dict[str, str]:
    """The code in a notebook or a Python file, by a label for messages."""
    name = one_line(file.name)
    cells = _notebook(file, name) if format_of(file) == "notebook" else {name: _script(file, name)}
    if sum(map(len, cells.values())) > MAX_CHARACTERS:
        raise GridError(f"{name}: its code is past the limit of {MAX_CHARACTERS:,} characters")
    return {label: re.sub(r"\r\n?", "\n", source) for label, source in cells.items()}


def _script(file: Path, name: str) -> str:
    """By any `# coding:` line. A stray byte, such as Windows' é in a comment, costs nothing."""
    try:
        with file.open("rb") as stream:
            content = stream.read(4 * MAX_CHARACTERS + 4)
        code = importlib.util.decode_source(content)
    except OSError as error:
        raise GridError(f"cannot read {name}: {error.strerror}") from None
    except (SyntaxError, UnicodeError, LookupError):
        code = content.decode("utf-8-sig", errors="replace")
    if "\0" in code:  # as in UTF-16, which Python cannot run either
        raise GridError(f"{name}: the file is not UTF-8; save it as UTF-8")
    return code


def _notebook(file: Path, name: str) -> dict[str, str]:
    text = read_text(file)
    try:
        return {
            f"{name}, cell {number}": "".join(cell["source"])
            for number, cell in enumerate(json.loads(text)["cells"], start=1)
            if cell["cell_type"] == "code"
        }
    except (ValueError, TypeError, KeyError, RecursionError):
        raise GridError(f"{name}: this is not a whole notebook; save it again as .ipynb") from None
