"""How a job was submitted and what it asks for now, from the fields of `qstat -j` and `qacct`."""

import posixpath
import re
import shlex
from collections.abc import Mapping

from cluster_tui.model.user_queries import KeptRequest
from cluster_tui.schedulers import qsub
from cluster_tui.schedulers.gridengine import values

_SETTINGS = {"job_name": "-N", "hard_queue_list": "-q", "project": "-P", "hard_resource_list": "-l"}
_AT_SUBMISSION = {
    "stdout_path_list": "-o",
    "stderr_path_list": "-e",
    "stdin_path_list": "-i",
    "shell_list": "-S",
    "merge": "-j",
    "mail_options": "-m",
    "mail_list": "-M",
    "priority": "-p",
}
_IN_A_CATEGORY = ("-l", "-q", "-pe", "-P")


def settings_of(shown: Mapping[str, str]) -> dict[str, str]:
    """Returns the answer to `JobSettings`."""
    words = _words(shown, _SETTINGS)
    if environment := re.fullmatch(r"(\S+) range: (\S+)", shown.get("parallel_environment", "")):
        words += ["-pe", *environment.groups()]
    start = values.printed_time(shown["execution_time"]) if shown.get("execution_time") else None
    return {
        "extra": shlex.join(words),
        "start": str(start or ""),
        "dependency": shown.get("jid_predecessor_list", ""),
        "throttle": shown.get("maximum_concurrency") or shown.get("task_concurrency", ""),
    }


def of_queued(shown: Mapping[str, str]) -> KeptRequest:
    folder, home = shown.get("sge_o_workdir", ""), shown.get("sge_o_home", "")
    file = shown.get("script_file", "")
    if file in ("QLOGIN", "QRLOGIN", "INTERACTIVE"):
        return KeptRequest({}, folder, is_interactive=True)
    arguments = shown["job_args"].split(",") if shown.get("job_args") else []
    variables = re.sub(r"^(TERM=)?NONE(,|$)", "", shown.get("env_list", ""))
    words = [*_words(shown, _AT_SUBMISSION), "-wd", shown.get("cwd") or home]
    words += ["-v", variables] if variables else []
    fields = settings_of(shown) | {"start": ""}
    fields["extra"] += f" {shlex.join(words)}"
    remarks: tuple[str, ...] = ()
    if len(arguments) > 1:
        remarks = (
            f"Grid Engine lists arguments with commas; they are read as {shlex.join(arguments)}",
        )
    is_a_program = " -b yes " in shown.get("effective_submit_cmd_line", "")
    if is_a_program or ("exec_file" not in shown and "script_file" in shown):
        return qsub.of_a_program(fields, folder, [file, *arguments])._replace(remarks=remarks)
    fields["script"] = "" if file == "STDIN" else posixpath.join(folder, file)
    return KeptRequest(fields | {"arguments": shlex.join(arguments)}, folder, remarks=remarks)


def of_accounted(fields: Mapping[str, str]) -> KeptRequest:
    """Univa keeps the folder and the submit line, and Open Cluster Scheduler only the line."""
    folder = fields.get("cwd", "").removeprefix("NONE")
    line = (fields.get("submit_cmd") or fields.get("submit_cmd_line", "")).split()
    if line[1:]:
        if posixpath.basename(line[0]) != "qsub":
            return KeptRequest({}, folder, is_interactive=True)
        kept = qsub.kept_request(line[1:], folder, _arity)
        return kept if folder else _without_a_folder(kept)
    options = qsub.one_by_one([tuple(fields.get("category", "").split())])
    words = [word for option in options if option[0] in _IN_A_CATEGORY for word in option]
    remark = "Of its options, Grid Engine has kept only the resources, and no arguments."
    return KeptRequest({"extra": shlex.join(words)}, remarks=(remark,))


def _without_a_folder(kept: KeptRequest) -> KeptRequest:
    """A relative path could name another script in the folder that the user is in now."""
    script = kept.fields.get("script", "")
    fields = {**kept.fields, "script": script if posixpath.isabs(script) else ""}
    remark = "Grid Engine has not kept the folder that it was submitted from."
    return kept._replace(fields=fields, remarks=(remark,))


def _arity(flag: str) -> int:
    if flag in ("-clear", "-cwd", "-h", "-hard", "-notify", "-soft", "-terse", "-V", "-verify"):
        return 0
    return 2 if flag == "-pe" else 1


def _words(shown: Mapping[str, str], flags: Mapping[str, str]) -> list[str]:
    """qstat puts NONE: before a path that holds for every host."""
    given = (key for key in flags if shown.get(key))
    return [word for key in given for word in (flags[key], re.sub("^(NONE:)+", "", shown[key]))]
