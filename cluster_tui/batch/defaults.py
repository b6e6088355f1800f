"""What we choose for a job whose request leaves it open."""

import posixpath
import re

from cluster_tui.batch.paths import literal
from cluster_tui.batch.request import JobRequest

_RUNS_ANOTHER = re.compile(r"python[\d.]*|(ba)?sh|Rscript|julia|perl|time|env|srun|mpi\w+|\$.*|-.*")
_SAYS_NOTHING = ("", "none", "all", "template", "for", "while", "if", "cd", "export", "source")


def default_name(job: JobRequest) -> str:
    """One that every scheduler takes."""
    words = job.command.partition("\n")[0].split()
    programs = (w for w in words if not _RUNS_ANOTHER.fullmatch(posixpath.basename(w)))
    telling = job.script or job.input or next((w for w in programs if "=" not in w), "")
    name = _plain(_stem(telling).replace("%a", "")).lstrip("0123456789_.+-").rstrip("_.-")[:40]
    return "job" if name.lower() in _SAYS_NOTHING else name


def with_patterns_settled(
    job: JobRequest, name: str, user: str, *, tasks_share_id: bool
) -> JobRequest:
    """Leaves only the letters that are not known before the job starts: %j, %A and %a."""
    values = {"x": _plain(name)[:80], "u": literal(user), "s": _stem(job.input)}
    if job.array and tasks_share_id:
        values["j"] = "%A_%a"
    elif not job.array:
        values["A"] = "%j"
    usual = "%x-%A_%a.out" if job.array else "%x-%j.out"

    def settled(path: str) -> str:
        return re.sub("%(.)", lambda letter: values.get(letter[1], letter[0]), path)

    def log(path: str, ending: str) -> str:
        return settled(path + usual.replace(".out", ending) if path.endswith("/") else path)

    output = log(job.output or ("" if job.script else usual), ".out")
    error = log(job.error, ".err")
    return job.but(output=output, error=error * (error != output), result=settled(job.result))


def _stem(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0]


def _plain(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.+-]+", "_", text)
