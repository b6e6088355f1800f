"""The records of one cluster, each in a file of its own."""

import json
import os
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from cluster_tui.model.job import Job
from cluster_tui.services.jobs.claims import Claims
from cluster_tui.services.jobs.folders import Folders, write_privately
from cluster_tui.services.jobs.record_names import RecordName, RecordNames
from cluster_tui.services.jobs.records import FORMAT, UNANSWERED, Record, StoredOutcome

_KIND = "jobs"
_LISTING_MAX_AGE = 0.2  # seconds; one poll asks about many jobs, and lists the folders once


class Store:
    """A failure to read or write never stops the work on a job; it leaves a notice.

    A record that the state folder has no room for goes to the spare folder, or stays in memory.
    """

    def __init__(self, folders: Folders, cluster: str = "") -> None:
        """`cluster` is the name that the scheduler has for the cluster."""
        self.cluster = cluster
        self.claims = Claims(folders)
        self.folder_name = folders.cluster
        self.notices: list[str] = []
        self.folder = folders.main(_KIND)
        self._folders = folders
        self._notices_taken = 0
        self._unsaved: dict[str, Record] = {}
        self._cache: dict[str, tuple[int, Record]] = {}
        """Maps each file's name to its version and its record. Every save changes the version."""
        self._listing = RecordNames(())
        self._listed_at: float | None = None
        self._in_spare: dict[str, Path] = {}

    def add_notice(self, text: str) -> None:
        """Leaves a notice for the user, unless the same one has been left before."""
        if text not in self.notices:
            self.notices.append(text)

    def take_notices(self) -> list[str]:
        """Returns the notices that have not been taken before."""
        new, self._notices_taken = self.notices[self._notices_taken :], len(self.notices)
        return new

    def save(self, record: Record) -> None:
        name, text = record.file_name, record.as_json()
        try:
            write_privately(self.folder / name, text)
        except OSError as error:
            meanwhile = self._save_elsewhere(record, text)
            words = f"cannot keep a record in {self.folder}: {error.strerror}; {meanwhile}"
            self.add_notice(words)
            self.refresh()
        else:
            self._unsaved.pop(name, None)
            if spare := self._in_spare.pop(name, None):
                _remove(spare)
            if name not in self._listing.texts:
                self.refresh()

    def keep(self, record: Record) -> None:
        """Saves the record unless it is stored already, maybe with more in it."""
        if not self.current(record):
            self.save(record)

    def _save_elsewhere(self, record: Record, text: str) -> str:
        """Saves the record in the spare folder or in memory, and returns words that say where."""
        try:
            spare = self._folders.make_spare(_KIND)
            write_privately(spare / record.file_name, text)
        except OSError:
            self._unsaved[record.file_name] = record
            return "it is kept in memory, and later commands may not know the job"
        self._unsaved.pop(record.file_name, None)
        return f"until there is room, it is in {spare} on this machine"

    def save_answer(self, record: Record) -> None:
        """Saves a record that has got its id, in place of any other file that it had.

        If the state folder has no room, the file without the id stays for other login nodes.
        """
        self.save(record)
        listing = self._listed()
        for name in (*listing.superseded, *listing.by_family[record.family]):
            is_kept = self._is_in_main(name.text) and not self._is_in_main(record.file_name)
            if name.key == record.key and name.text != record.file_name and not is_kept:
                self._discard(name.text)

    def discard(self, record: Record) -> None:
        self._discard(record.file_name)

    def move_from_spare(self) -> None:
        """Moves the answered records in the spare folder to the state folder, if that has room."""
        self._listed()
        for record in filter(None, map(self._load, list(self._in_spare))):
            if record.id:
                with suppress(OSError):
                    write_privately(self.folder / record.file_name, record.as_json())
                    self.save_answer(record)

    def add_outcomes(self, record: Record, jobs: Collection[Job]) -> None:
        """Adds the jobs' outcomes to the record's file as it is now.

        An outcome that another process adds meanwhile may be lost, but can be looked up again.
        """
        new = [StoredOutcome.of(job) for job in jobs]
        if (latest := self._load(record.file_name)) and not set(new) <= set(latest.outcomes):
            outcomes = {outcome.id: outcome for outcome in (*latest.outcomes, *new)}
            self.save(latest.model_copy(update={"outcomes": tuple(outcomes.values())}))

    def find(self, numbers: Iterable[str]) -> dict[str, Record]:
        """Returns the records of these job numbers. Ids wrap around, so the latest of each wins."""
        names = filter(None, map(self._listed().latest, numbers))
        return {record.number: record for record in self._load_all(names)}

    def latest_anywhere(self, number: str) -> Record | None:
        """Returns the latest record of a job with that number, on this cluster or another."""
        return next(iter(self._load_all(self._listed().by_number.get(number, [])[-1:])), None)

    def is_damaged(self, number: str) -> bool:
        return self._listed().latest(number) is not None and not self.find([number])

    def since(self, moment: int) -> list[Record]:
        return self._load_chosen(
            lambda listing: [name for name in listing.names if name.time >= moment]
        )

    def unanswered(self) -> list[Record]:
        return self._load_chosen(lambda listing: listing.by_number.get(UNANSWERED, []))

    def family(self, family: str) -> list[Record]:
        """Returns a job's record and those of its reruns, in the order of submission.

        The turns give that order, since the clocks of login nodes may differ.
        """
        records = self._load_chosen(lambda listing: listing.by_family.get(family, []))
        return sorted(records, key=lambda record: record.turn)

    def current(self, record: Record) -> Record | None:
        """Returns the record as it is stored now, since another process may have found its job."""
        return next(
            (other for other in self.family(record.family) if other.key == record.key), None
        )

    def parts(self, record: Record) -> list[Record]:
        """Returns the records of the whole batch for its first part, and a later part alone."""
        if record.part:
            return [record]
        family = self.family(record.family)
        return [record, *(other for other in family if other.batch == record.batch and other.part)]

    def reruns(self, record: Record) -> list[Record]:
        """Returns the later records of the family, without other parts of the same batch."""
        family = self.family(record.family)
        keys = [other.key for other in family]
        later = family[keys.index(record.key) + 1 :] if record.key in keys else []
        return [other for other in later if other.batch != record.batch]

    def path_of(self, record: Record) -> Path | None:
        """Returns the record's file, or None if the record is only in memory."""
        self._listed()
        return self._path(record.file_name)

    def refresh(self) -> None:
        """Makes the next look-up list the folders again."""
        self._listed_at = None

    def _listed(self) -> RecordNames:
        if self._listed_at is None or time.monotonic() - self._listed_at > _LISTING_MAX_AGE:
            main, *spares = self._folders.existing(_KIND)
            self._in_spare = {text: spare / text for spare in spares for text in _files_in(spare)}
            texts = {*_files_in(main), *self._in_spare, *self._unsaved}
            if texts != self._listing.texts:
                self._listing = RecordNames(texts)
            self._listed_at = time.monotonic()
        return self._listing

    def _load_chosen(self, choose: Callable[[RecordNames], Sequence[RecordName]]) -> list[Record]:
        names = choose(self._listed())
        records = self._load_all(names)
        if len(records) < len(names):  # a file is renamed when its record gets an id
            self.refresh()
            records = self._load_all(choose(self._listed()))
        return records

    def _load_all(self, names: Iterable[RecordName]) -> list[Record]:
        return list(filter(None, (self._load(name.text) for name in names)))

    def _path(self, name: str) -> Path | None:
        """A copy in memory is the newest, and a spare copy is newer than the main one."""
        return None if name in self._unsaved else self._in_spare.get(name, self.folder / name)

    def _is_in_main(self, name: str) -> bool:
        return os.path.exists(self.folder / name)  # noqa: PTH110 (Path.exists raises)

    def _discard(self, name: str) -> None:
        self._unsaved.pop(name, None)
        for folder in self._folders.existing(_KIND):
            _remove(folder / name)
        self.refresh()

    def _load(self, name: str) -> Record | None:
        if not (path := self._path(name)):
            return self._unsaved[name]
        try:
            status = path.stat()
            version = status.st_ino ^ status.st_mtime_ns
            if self._cache.get(name, (None,))[0] != version:
                self._cache[name] = version, _parsed(path.read_text(encoding="utf-8-sig"))
            return self._cache[name][1]
        except FileNotFoundError:
            return None
        except (OSError, ValueError, RecursionError) as error:
            cause = "it is damaged" if isinstance(error, ValidationError) else error
            self.add_notice(f"skipped the record {path}: {getattr(error, 'strerror', cause)}")
            return None


def _files_in(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)  # noqa: PTH208 (thousands of paths would take long to make)
    except OSError:
        return []


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()


def _parsed(text: str) -> Record:
    document = json.loads(text)
    if isinstance(document, dict) and document.get("format", FORMAT) != FORMAT:
        raise ValueError("its format is that of a later cluster-tui")
    return Record.model_validate(document)
