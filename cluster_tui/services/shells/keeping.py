"""The scripts of a kept shell: a batch job holds tmux or screen, and a step joins it."""

from cluster_tui.model.units import MINUTE

NO_PROGRAM = 69
"""Both scripts exit with this if there is neither."""
DETACHED = "[the shell is kept]"
HOW_TO_DETACH = "press ctrl+b d in tmux, or ctrl+a d in screen"
_WARNING = 5 * MINUTE


def holding_script(job_id: str, walltime: int) -> str:
    """`job_id` is a shell expression. tmux leaves the job's processes, so it has to be ended."""
    return f"""\
# `cluster-tui shell ID` joins this session, through srun.
name=cluster-tui-{job_id}
unset TMUX STY
export TMUX_TMPDIR=/tmp
if command -v tmux >/dev/null; then
    trap 'tmux -L "$name" kill-server; exit' TERM
    tmux -L "$name" new-session -d -s "job {job_id}" || exit
    while tmux -L "$name" has-session 2>/dev/null; do
        if [ -z "$warned" ] && [ $SECONDS -gt {max(MINUTE, walltime - _WARNING)} ]; then
            tmux -L "$name" set -g display-time 15000 \\; display "This job is about to end."
            warned=yes
        fi
        sleep 1
    done
elif command -v screen >/dev/null; then
    screen -DmS "$name"
else
    exit {NO_PROGRAM}
fi
sleep 1"""


def joining_command(job_id: str) -> tuple[str, ...]:
    """It waits a little, since the job may only just have started."""
    parts = (
        "unset TMUX STY; export TMUX_TMPDIR=/tmp",
        f"command -v tmux >/dev/null || command -v screen >/dev/null || exit {NO_PROGRAM}",
        'there() { tmux -L "$0" has-session || screen -S "$0" -X select .; } >/dev/null 2>&1',
        "for n in $(seq 100); do there && break; sleep 0.2; done",
        'if tmux -L "$0" has-session 2>/dev/null; then tmux -L "$0" attach',
        'else screen -x "$0"; fi',
        f'there && echo "{DETACHED}"; exit 0',
    )
    return "sh", "-c", "; ".join(parts), f"cluster-tui-{job_id}"
