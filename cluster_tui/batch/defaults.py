"""The name and the log paths that a job gets if its request leaves them open."""

import posixpath
import re

from cluster_tui.batch.paths import literal
from cluster_tui.batch.request import JobRequest

_RUNS_ANOTHER = re.compile(r"python[\d.]*|(ba)?sh|Rscript|julia|perl|time|env|srun|mpi\w+|\$.*|-.*")
_USELESS_NAMES = ("", "none", "all", "template", "for", "while", "if", "cd", "export", "source")


def default_name(job: JobRequest) -> str:
    """Derives a name that every scheduler accepts from the job's script, input or program."""
    words = job.command.partition("\n")[0].split()
    programs = (
        word
        for word in words
        if "=" not in word and not _RUNS_ANOTHER.fullmatch(posixpath.basename(word))
    )
    source = job.script or job.input or next(programs, "")
    name = _plain(_stem(source).replace("%a", ""))
    name = name.lstrip("0123456789_.+-").rstrip("_.-")[:40]
    return "job" if name.lower() in _USELESS_NAMES else name


def with_patterns_filled(
    job: JobRequest, name: str, user: str, *, tasks_share_id: bool, has_output: bool
) -> JobRequest:
    """Fills in the job's paths, except for %j, %A and %a, which are not known before it starts.

    Unless something else `has_output` named, a job without an output gets the usual one.
    """
    values = {"x": _plain(name)[:80], "u": literal(user), "s": _stem(job.input)}
    if job.array and tasks_share_id:
        values["j"] = "%A_%a"
    elif not job.array:
        values["A"] = "%j"
    default_log = "%x-%A_%a.out" if job.array else "%x-%j.out"

    def settled(path: str) -> str:
        return re.sub("%(.)", lambda letter: values.get(letter[1], letter[0]), path)

    def log_path(path: str, ending: str) -> str:
        return settled(path + default_log.replace(".out", ending) if path.endswith("/") else path)

    output = log_path(job.output or ("" if job.script or has_output else default_log), ".out")
    error = log_path(job.error, ".err")
    if error == output and not job.script:  # a script may name an error file of its own
        error = ""
    return job.but(output=output, error=error, result=settled(job.result))


def _stem(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0]


def _plain(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.+-]+", "_", text)
