"""Put results into a user's folder whole or not at all, and replace only what an earlier run wrote."""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from typolith.errors import InputError

LEDGER = ".typolith-written.json"
"""The names that were written into a folder, with each file's digest."""


@contextmanager
def publishing(out: Path, expected: Iterable[str] = (), supersedes: Iterable[str] = ()) -> Iterator[Path]:
    """An empty folder to write into, whose entries move to `out` if the block succeeds.

    `expected` names are checked before any work is done. Earlier entries named in
    `supersedes` are removed even if this run writes no new ones.
    """
    created = [folder for folder in (out, *out.parents) if not folder.exists()]
    _refuse_to_overwrite(out, expected)
    try:
        out.mkdir(parents=True, exist_ok=True)
        work = Path(tempfile.mkdtemp(prefix=".typolith-partial-", dir=out))
    except OSError as error:
        raise InputError(f"Cannot write to {out}: {error.strerror}. Choose another --out folder.") from None
    try:
        (work / "new").mkdir()
        yield work / "new"
        _swap(work, out, supersedes)
    finally:
        shutil.rmtree(work, ignore_errors=True)
        with suppress(OSError):  # they stay if they hold results
            for folder in created:
                folder.rmdir()


def _swap(work: Path, out: Path, supersedes: Iterable[str]) -> None:
    new, old = work / "new", work / "old"
    written = {entry.name: _digest(entry) for entry in new.iterdir()}
    _refuse_to_overwrite(out, written)
    earlier = _ledger(out)
    stale = [name for name in supersedes if name not in written and _is_ours(out / name, earlier)]
    kept = {name: digest for name, digest in earlier.items() if name not in stale}
    (new / LEDGER).write_text(json.dumps(kept | written), encoding="utf-8")
    old.mkdir()
    moves = [(out / name, old / name) for name in [*stale, *written, LEDGER] if (out / name).exists()]
    moves += [(new / name, out / name) for name in [*written, LEDGER]]
    done: list[tuple[Path, Path]] = []
    try:
        for source, target in moves:
            done.append((source, target))
            source.rename(target)
    except BaseException:
        for source, target in reversed(done):
            if not source.exists():
                target.rename(source)
        raise


def _refuse_to_overwrite(out: Path, names: Iterable[str]) -> None:
    earlier = _ledger(out)
    for name in names:
        if (out / name).exists() and not _is_ours(out / name, earlier):
            cause = (
                "was changed since Typolith wrote it" if name in earlier else "was not written by Typolith"
            )
            raise InputError(
                f"{out / name} {cause}, and would be lost. Move it, or choose another --out folder."
            )


def _ledger(out: Path) -> dict[str, str]:
    try:
        return dict(json.loads((out / LEDGER).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def _is_ours(entry: Path, ledger: dict[str, str]) -> bool:
    return entry.exists() and ledger.get(entry.name) == _digest(entry)


def _digest(entry: Path) -> str:
    """Of a file's bytes, or of the names in a folder other than those a file manager leaves."""
    if entry.is_dir():
        names = sorted(path.relative_to(entry).as_posix() for path in entry.rglob("[!.]*"))
        return hashlib.sha256("\n".join(names).encode(errors="replace")).hexdigest()
    with entry.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
