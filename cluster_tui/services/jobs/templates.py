"""Job scripts from Jinja2 templates: the user's, else the site's, else ours."""

import inspect
import shlex
import traceback
from functools import cache
from pathlib import Path

import jinja2

from cluster_tui import schedulers
from cluster_tui.batch.paths import for_shell
from cluster_tui.batch.request import JobRequest
from cluster_tui.model.errors import InputError
from cluster_tui.schedulers.submitter import Submitter
from cluster_tui.services.config_files import config_folders


def template_folders() -> tuple[Path, ...]:
    return tuple(folder / "templates" for folder in config_folders())


def check_syntax(path: Path) -> None:
    try:
        _environment(template_folders(), path.parent).parse(path.read_text(encoding="utf-8-sig"))
    except jinja2.TemplateSyntaxError as error:
        raise InputError(f"{path}, line {error.lineno}: {error.message}") from error
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path}: {error}") from error


def render(job: JobRequest, submitter: Submitter) -> str:
    environment = _environment(template_folders(), Path(inspect.getfile(type(submitter))).parent)
    environment.filters["path"] = lambda pattern: for_shell(pattern, submitter.variables)
    name, threads = f"{submitter.dialect}.sh.j2", job.cores or 1
    spread = f" --map-by ppr:{job.tasks or 1}:node:PE={threads}" if threads > 1 else ""
    try:
        script = environment.get_template(name).render(
            job=job,
            directives=submitter.directives(job),
            directory=job.directory if submitter.starts_at_home else "",
            redirects=submitter.redirects(job),
            command=f"$MPIRUN {job.command}" if job.wants_launcher else job.command,
            ranks=job.spec.node_count * (job.tasks or 1),
            spread=spread,
            staged=[for_shell(path, submitter.variables) for path in job.staged],
        )
    except Exception as error:  # a template can raise anything
        frames = [
            frame for frame in traceback.extract_tb(error.__traceback__) if ".j2" in frame.filename
        ]
        where = f"{frames[-1].filename}, line {frames[-1].lineno}" if frames else name
        cause = f"there is no {error}" if isinstance(error, jinja2.TemplateNotFound) else error
        raise InputError(f"the template {where}: {cause}") from error
    return script.strip() + "\n"


@cache
def _environment(folders: tuple[Path, ...], adapter: Path) -> jinja2.Environment:
    def loader(*places: Path) -> jinja2.BaseLoader:
        return jinja2.FileSystemLoader(places, encoding="utf-8-sig")

    builtin = loader(adapter, Path(schedulers.__file__).parent)
    named = jinja2.PrefixLoader({"builtin": builtin, "site": loader(folders[-1])})
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([loader(*folders), builtin, named]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        comment_start_string="{##",  # ${#array[@]} is bash
        comment_end_string="##}",
    )
    environment.filters["quote"] = lambda value: shlex.quote(str(value))
    return environment
