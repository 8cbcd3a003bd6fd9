"""Writing a file so that it is whole or absent, and never replaces another unasked."""

import os
import reprlib
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gridworlds.support.errors import GridError
from gridworlds.support.interrupts import before_forced_exit

FilePath = str | os.PathLike[str]


def as_path(path: FilePath) -> Path:
    """`path`, with `~` for the home folder written out."""
    if not isinstance(path, str | os.PathLike) or "\0" in os.fsdecode(path):
        raise GridError(f"expected a file's path, not {reprlib.repr(path)}")
    return Path(os.path.expanduser(os.fsdecode(path)))  # noqa: PTH111 (Path's can raise)


def check_writable(path: FilePath, *, overwrite: bool = False) -> None:
    """Refuse a path that `write_file` would refuse. Call it before long work, so none is lost."""
    target = as_path(path)
    with _writing(path):
        if target.exists() and not target.is_file():  # a rename would replace a pipe or a device
            found = "a folder" if target.is_dir() else "not an ordinary file"
            raise GridError(f"cannot write {path}: it is {found}")
        folder = (_real(target) if target.is_symlink() else target).parent
        if not folder.is_dir():
            raise GridError(f"cannot write {path}: there is no folder {folder}")
        if target.exists() and not overwrite:
            raise GridError(
                f"{path} already exists; choose another name, or replace it with "
                "overwrite=True (--force on the command line)"
            )
        # To try is the only test that knows of Windows' locks and permissions.
        with _writing(path, denied="its folder is read-only"), _draft(folder) as draft:
            draft.touch()
        if target.exists():
            with _writing(path, denied="it is read-only, or another program has it open"):
                target.open("r+b").close()


def is_same_file(first: FilePath, second: FilePath) -> bool:
    """Whether two paths lead to one file, which need not exist yet."""
    one, other = _real(first), _real(second)
    try:
        if one.exists() or one.name.casefold() != other.name.casefold():
            return one.samefile(other)
        return one.parent.samefile(other.parent) and (
            one.name == other.name or _ignores_case(one.parent)
        )
    except OSError:  # a file or a folder is missing
        return False


def write_file(path: FilePath, content: bytes | str, *, overwrite: bool = False) -> Path:
    """Write a draft beside `path`, then rename it: a kill leaves the old file whole."""
    check_writable(path, overwrite=overwrite)
    target = _real(path)
    with _writing(path), _draft(target.parent) as draft:
        with draft.open("xb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    return as_path(path)


def _real(path: FilePath) -> Path:
    return Path(os.path.realpath(as_path(path)))


def _ignores_case(folder: Path) -> bool:
    with _draft(folder) as draft:
        draft.touch()
        return draft.with_name(draft.name.upper()).exists()


@contextmanager
def _draft(folder: Path) -> Iterator[Path]:
    """A new name in `folder`. A file of that name is removed afterwards."""
    draft = folder / f".{os.urandom(8).hex()}.draft"
    try:
        with before_forced_exit(draft.unlink):
            yield draft
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _writing(path: FilePath, denied: str | None = None) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = denied if denied and isinstance(error, PermissionError) else error.strerror
        raise GridError(f"cannot write {path}: {cause}") from None
