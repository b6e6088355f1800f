"""The end of each command's --help."""

_EXIT_CODES = "exit codes: 0 done, 1 no slot, refused or failed, 2 bad input, 3 no scheduler"
_WORKLOADS = {
    "workload prepare example:class.properties --out lesson": "",
    "workload simulate lesson/job.ctl --policy fcfs": "",
    "workload run lesson/job.ctl --partition urgent=debug --dry-run": "",
    "workload forecast --out forecasts.csv": "of this cluster's past jobs",
    "--demo --workload example:week.swf --speed 600": "",
}
EXAMPLES = {
    "dashboard": {
        "": "the dashboard; ? lists its keys",
        "--demo": "the same, on a simulated cluster",
        "--ssh HOST": "the cluster behind that host",
        "nodes $USER -p gpu": "the GPU nodes, with yours marked",
        "plan -N 2 --gpus 4 -w 8h": "when that can start",
        "submit job.sh --wait": "run it, and tell how it went",
        "doctor": "if something does not work",
    },
    "status": {"status": "", "status -p gpu --json": "one partition, for a program"},
    "nodes": {
        "nodes $USER": "with the nodes of your jobs marked",
        "nodes --filter free:gpus": "only those with a free GPU",
        "nodes --zoom map": "a large cluster on one screen",
    },
    "jobs": {
        "jobs $USER --unfold": "yours, with the tasks of arrays",
        "jobs --filter state:pending": "who waits, and why",
        "jobs -p gpu --sort gpus": "the largest first",
    },
    "usage": {
        "usage -p gpu": "who is filling that partition",
        "usage --by account": "",
        "usage --since 30d --sort idle": "who leaves the most cores idle",
    },
    "plan": {
        "plan -N 2 --gpus 4 -w 8h": "2 nodes with 4 GPUs each",
        "plan -m max -r batch -w 12h -c": "the most nodes, out of hours",
        "plan -r batch:2 -w 2:00:00 -y": "book them without asking",
        "plan job.sh": "when that script can start",
        "plan --list": "my reservations",
    },
    "limits": {"limits": "", "limits --json": ""},
    "why": {"why": "each of my waiting jobs", "why 48144": "to paste into a ticket"},
    "submit": {
        "submit --wrap 'python train.py' --gpus 2 --walltime 4h": "",
        "submit job.sh --array 1-100%10 --wait --retries 2": "",
        "submit --time=45 --ntasks=16 job.sh input.dat": "",
        "submit --preset gaussian --input water.com --dry-run": "",
    },
    "wait": {"wait 812 813": "", "wait 812 --retries 2": "and rerun what fails"},
    "change": {
        "change 812 --walltime 20m -p debug": "",
        "change 812 --throttle 5": "an array: five tasks at once",
        "change 812 -d none": "without its dependency",
    },
    "cancel": {"cancel 812": "a job, or a whole array", "cancel 812_3": "one task"},
    "hold": {"hold 812": ""},
    "release": {"release 812": ""},
    "resubmit": {"resubmit 812 --dry-run": "what would run again", "resubmit 812 --mem 8G": ""},
    "log": {"log -f 812": "until the job has ended", "log -e -n 20 812_3": "a task's last errors"},
    "show": {"show 812": "", "show 812 --json": ""},
    "shell": {
        "shell": "one core for an hour, where that can start now",
        "shell --gpus 1 -t 4h --keep": "it survives a lost connection",
        "shell 812 -- nvidia-smi": "one command inside a running job",
    },
    "history": {
        "history --since 2d --filter state:failed": "",
        "history --since 30d --account chem": "everyone's jobs in that account",
    },
    "workload": _WORKLOADS,
    "capture": {"capture today": "then: --replay today", "capture report --anonymize": "to share"},
    "doctor": {
        "doctor": "",
        "doctor --ssh HOST": "the cluster behind that host",
        "doctor --keys": "the names for [keys] in the settings",
    },
    "completion": {
        "completion bash >~/.local/share/bash-completion/completions/cluster-tui": "",
        "completion zsh >~/.zfunc/_cluster-tui": "a folder in $fpath",
        "completion fish >~/.config/fish/completions/cluster-tui.fish": "",
    },
}
_GNODES = """\
environment:
  GNODES_IGNORE         a regular expression: partitions to hide unless named with -p
  GNODES_SHORT_HEADER   if set, shorter headers"""


def epilog(command: str) -> str:
    examples = EXAMPLES[command.split()[0]]
    width = max((len(words) for words, about in examples.items() if about), default=0)
    lines = (
        f"  cluster-tui {words:<{width}}  {about}".rstrip() for words, about in examples.items()
    )
    extra = [_GNODES] if command == "nodes" else []
    if command in ("plan", "submit", "resubmit", "change"):
        extra = ["On Slurm it also takes sbatch's options, such as --time=45 or --mem-per-cpu=2G."]
    return "\n\n".join(["\n".join(["examples:", *lines]), *extra, _EXIT_CODES])
