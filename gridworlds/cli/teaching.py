"""The commands for teachers: `course`, `assignment` and `grade`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gridworlds.cli.common import ForceOption, say
from gridworlds.support.errors import GridError
from gridworlds.support.files import as_path, check_writable, is_same_file, write_file
from gridworlds.support.progress import stage
from gridworlds.support.tables import table_lines

if TYPE_CHECKING:
    from gridworlds.course.assignment import Assignment
    from gridworlds.course.gradebook import Student

AssignmentArgument = Annotated[
    str,
    typer.Argument(
        metavar="ASSIGNMENT", help="A YAML file, or one that ships: planning, learning."
    ),
]
OutputArgument = Annotated[Path, typer.Argument(metavar="FOLDER", help="Where to write the files.")]


def course(
    folder: OutputArgument,
    answers: Annotated[bool, typer.Option("--answers", help="Fill in the exercises.")] = False,
    wheel_url: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Where the notebooks install gridworlds from, on Colab."),
    ] = None,
    force: ForceOption = False,
) -> None:
    """Write every lesson as a notebook, with its exercises blank."""
    from gridworlds.course.notebooks import write_course

    paths = write_course(folder, answers=answers, overwrite=force, wheel_url=wheel_url)
    say(*(f"Wrote {path}" for path in paths))


def assignment(
    name: AssignmentArgument, folder: OutputArgument, force: ForceOption = False
) -> None:
    """Write blank submissions to hand out and, for an assignment that ships, its file to edit."""
    from gridworlds.course.assignment import SHIPPED, find_assignment, load_assignment
    from gridworlds.course.blanks import blank_submissions

    source = find_assignment(name)
    files = blank_submissions(load_assignment(source))
    if source in SHIPPED.values():
        files[source.name] = source.read_text(encoding="utf-8")
    paths = [folder / file for file in files]
    _prepare(paths, inputs=[source], force=force)
    for path, text in zip(paths, files.values(), strict=True):
        say(f"Wrote {write_file(path, text, overwrite=force)}")


def grade(
    name: AssignmentArgument,
    folder: Annotated[
        Path,
        typer.Argument(metavar="FOLDER", help="A file or a folder for each student; or one file."),
    ],
    csv: Annotated[
        Path | None, typer.Option("--csv", metavar="FILE", help="Save a row for each student.")
    ] = None,
    feedback: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER", show_default="beside the CSV", help="Save a page for each student."
        ),
    ] = None,
    jobs: Annotated[
        int | None,
        typer.Option(min=1, max=256, show_default="one a core, up to 8", help="How many at once."),
    ] = None,
    force: ForceOption = False,
) -> None:
    """Grade a class. This runs the students' code as you, and is no sandbox.

    Given one file, it prints the feedback, and exits with 1 unless all is right.
    """
    from gridworlds.course.assignment import find_assignment, load_assignment
    from gridworlds.course.feedback import as_page, as_text, page_names
    from gridworlds.course.gradebook import as_csv, grade_class
    from gridworlds.course.submissions import find_submissions, format_of

    source = find_assignment(name)
    asked = load_assignment(source)
    if csv:
        check_writable(csv, overwrite=force)
        feedback = feedback or csv.with_name(f"{csv.stem}-feedback")
        if format_of(csv) and as_path(csv).exists():
            raise GridError(f"cannot write {csv}: it may be a submission or an assignment")
    submissions = find_submissions(folder, without=[it for it in (source, csv, feedback) if it])
    names = page_names(submission.student for submission in submissions)
    pages = [feedback / name for name in names] if feedback else []
    _prepare(pages, inputs=[source, csv] if csv else [source], force=force)

    with stage("Grading", "submissions") as progress:
        students = grade_class(asked, submissions, jobs=jobs, progress=progress)
    is_one_file = as_path(folder).is_file()
    # The marks come first, so that a file which cannot be written does not lose them.
    say(as_text(asked, students[0]) if is_one_file else _summary(asked, students))
    if csv:
        say(f"Wrote {write_file(csv, as_csv(asked, students), overwrite=force)}", err=True)
    for page, student in zip(pages, students, strict=False):
        write_file(page, as_page(asked, student), overwrite=force)
    if pages:
        say(f"Wrote a page for each student in {feedback}", err=True)
    raise typer.Exit(is_one_file and not students[0].is_all_right)


def _prepare(paths: list[Path], inputs: list[Path], force: bool) -> None:
    """Make the folder of these files, and refuse any that cannot be written, before any is."""
    for path in paths:
        try:
            as_path(path).parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise GridError(f"cannot make the folder {path.parent}: {error.strerror}") from None
        if any(is_same_file(path, other) for other in inputs):
            raise GridError(f"cannot write {path}: this command uses it for something else")
        check_writable(path, overwrite=force)


def _summary(asked: "Assignment", students: "list[Student]") -> str:
    """The totals, how many got each question right, and whose work a teacher should look at."""
    totals = [["student", f"of {asked.points:g}"], *([it.name, f"{it.total:g}"] for it in students)]
    rates = [["question", "right"]]
    for name in asked.questions:
        n_right = sum(student.questions[name].points > 0 for student in students)
        rates.append([name, f"{n_right} of {len(students)}"])
    lines = [*table_lines(totals), "", *table_lines(rates)]
    if troubled := [it for it in students if it.problems and not it.is_all_right]:
        lines += ["", "To look at:"]
        for student in troubled:
            more = len(student.problems) - 1
            first = " ".join(student.problems[0].split())
            lines.append(f"  {student.name}: {first}{f' (and {more} more)' * bool(more)}")
    return "\n".join(lines)
