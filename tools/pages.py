"""Run the samples on a docs page, in order, in an empty folder.

| block | what happens |
| --- | --- |
| `python` | runs, in one namespace for the page |
| `bash` | its `gridworlds ...` lines run; a line may end in `# exit status 1` |
| either, with `title="Slow"` | but for a refresh, runs briefly and is not compared |
| `yaml`, `json`, `csv` or `python`, with `title="NAME.SUFFIX"` | is saved as that file |
| `text title="Output"` | must equal what the block before it printed |

A picture `img/NAME` is the file NAME that a sample saved. `python -m tools.pages PAGE ...`
refreshes the outputs and pictures of those pages. The course's pages are also notebooks: see
`gridworlds/course/notebooks.py` for what they may hold.
"""

import contextlib
import io
import linecache
import re
import shlex
import shutil
import sys
import tempfile
from pathlib import Path
from types import ModuleType

from gridworlds.cli import main

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(
    r'^(?P<indent> *)```(?P<language>\w+)(?: title="(?P<title>[^"]*)")?\n'
    r"(?P<body>.*?)^(?P=indent)```$",
    re.MULTILINE | re.DOTALL,
)
INTERACTIVE = ("gridworlds lab", "gridworlds play")  # these wait for a person; others test them


def run_page(page, *, refreshing=False, around=lambda line: contextlib.nullcontext()):
    """Run a page in the current folder, and return its text with the outputs as they are now.

    Each sample runs inside the context `around(line)`, which may catch what it raises.
    """
    module = ModuleType(f"docs_{page.stem.replace('-', '_')}")
    sys.modules[module.__name__] = module
    sys.path.append(str(Path.cwd()))  # for the files that the page saves
    text, printed = page.read_text(encoding="utf-8"), None

    def run_block(block):
        nonlocal printed
        language, title, indent = block["language"], block["title"], block["indent"]
        body = re.sub(f"^{indent}", "", block["body"], flags=re.MULTILINE)
        is_cut_short = title == "Slow" and not refreshing
        if is_cut_short:
            body = briefly(with_two_seeds(body))
        if title == "Output":
            if printed is not None:
                lines = "".join(f"{indent}{line}".rstrip() + "\n" for line in printed.splitlines())
                return f'{indent}```text title="Output"\n{lines}{indent}```'
        elif language in ("yaml", "json", "csv", "python") and title and "." in title:
            Path(title).write_text(body, encoding="utf-8")
        elif language in ("python", "bash"):
            line = text.count("\n", 0, block.start("body"))
            with around(line), contextlib.redirect_stdout(io.StringIO()) as output:
                if language == "bash":
                    run_commands(body)
                else:
                    run_python("\n" * line + body, f"<{page.name}:{line}>", module)
            printed = None if is_cut_short else output.getvalue()
        return block[0]

    return BLOCK.sub(run_block, text)


def briefly(code):
    return re.sub(r"(episodes[= ])\d+", r"\g<1>20", re.sub(r"(steps=)\d+_000", r"\g<1>2000", code))


def with_two_seeds(sample):
    return re.sub(r"(n.seeds.)\d+", r"\g<1>2", sample)


def run_python(source, filename, module):
    linecache.cache[filename] = len(source), None, source.splitlines(keepends=True), filename
    exec(compile(source, filename, "exec"), vars(module))


def run_commands(script):
    for line in script.replace("\\\n", " ").splitlines():
        if line.startswith("gridworlds ") and not line.startswith(INTERACTIVE):
            expected = re.search(r"# exit status (\d)", line)
            status = 0
            # A message about bad input goes to standard error, and is what such a sample shows.
            errors = sys.stdout if expected and expected[1] == "2" else sys.stderr
            try:
                with contextlib.redirect_stderr(errors):
                    main(shlex.split(line, comments=True)[1:])
            except SystemExit as stop:
                status = stop.code
            assert status == (int(expected[1]) if expected else 0), f"{line}: exit status {status}"


def pictures(page):
    """The pictures that a page shows, as paths."""
    links = re.findall(r"!\[[^\]]*\]\(([^)]+)\)", page.read_text(encoding="utf-8"))
    return [page.parent / link for link in links]


def refresh(page):
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        page.write_text(run_page(page, refreshing=True), encoding="utf-8")
        for picture in pictures(page):
            if Path(picture.name).exists():
                shutil.copyfile(picture.name, picture)


if __name__ == "__main__":
    for page in [Path(argument).resolve() for argument in sys.argv[1:]]:
        refresh(page)
