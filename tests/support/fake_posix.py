"""The clients of OpenPBS 23.06, Torque and Grid Engine 8.1.9, after the replies in fixtures/.

Each cluster has one idle node.
"""

import time
from datetime import UTC, datetime

from tests.support.fake_scheduler import FakeScheduler, option, options_of
from tests.support.paths import FIXTURES


def _moment(stamp):
    return int(datetime.strptime(stamp, "%Y%m%d%H%M.%S").replace(tzinfo=UTC).timestamp())


def _seconds(clock):
    hours, minutes, seconds = map(int, clock.split(":"))
    return hours * 3_600 + minutes * 60 + seconds


def _ctime(moment):
    return time.asctime(time.gmtime(moment))


def _iso(moment):
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(moment))


class FakePbs(FakeScheduler):
    def __init__(self, *, torque):
        super().__init__()
        self._torque = torque

    def _qsub(self, command):
        return f"{self.enter(command, option(options_of(command, '#PBS'), '-N'))}.head\n"

    def _qdel(self, command):
        return self.cancel(word.removesuffix(".head") for word in command.argv[1:])

    def _qselect(self, command):
        self.on_poll()
        finished = "-H" in command.argv
        listed = (t for t in self.tasks.values() if self._torque or t.active != finished)
        return "".join(f"{task.id}.head\n" for task in listed)

    def _qstat(self, command):
        if "--version" in command.argv:
            return "Version: 6.1.3\n" if self._torque else "pbs_version = 23.06.06\n"
        if "-Bf" in command.argv:
            return "Server: head\n    server_state = Active\n    default_queue = workq\n"
        if "-Qf" in command.argv:
            settings = "    queue_type = Execution\n    enabled = True\n    started = True\n"
            return f"Queue: workq\n{settings}"
        self.on_poll()
        ids = [word.removesuffix(".head") for word in command.argv[1:] if word[0].isdigit()]
        tasks = self.named(ids) if ids else [task for task in self.tasks.values() if task.active]
        return "".join(map(self._listing, tasks))

    def _listing(self, task):
        start = option(task.arguments, "-a")
        fields = {
            "Job_Name": task.name,
            "Job_Owner": f"{task.user}@head",
            "job_state": "Q" if task.active else "C" if self._torque else "F",
            "queue": "workq",
            "ctime": _ctime(task.submit),
            "qtime": _ctime(task.submit),
            "Execution_Time": start and _ctime(_moment(start)),
            "Variable_List": f"PBS_O_HOME=/home,\n\tPBS_O_WORKDIR={task.directory},PBS_O_HOST=h",
            "submit_args" if self._torque else "Submit_arguments": " ".join(
                [*task.arguments, task.file]
            ).strip(),
        }
        if not task.active:
            status = "exit_status" if self._torque else "Exit_status"
            fields[status] = str(271 if task.state == "CANCELLED" else task.code)
        lines = (f"    {key} = {value}\n" for key, value in fields.items() if value)
        return f"Job Id: {task.id}.head\n{''.join(lines)}\n"

    def _pbsnodes(self, command):
        if self._torque:
            return "n1\n     state = free\n     np = 8\n     ntype = cluster\n"
        return "n1\n     Mom = n1\n     state = free\n     resources_available.ncpus = 8\n"

    def _pbs_rsub(self, command):
        self.number += 1
        start = _moment(option(command.argv, "-R"))
        end = start + _seconds(option(command.argv, "-D"))
        self.reservations[f"R{self.number}.head"] = option(command.argv, "-N"), start, end
        return f"R{self.number}.head CONFIRMED\n"

    def _pbs_rdel(self, command):
        del self.reservations[command.argv[1]]
        return ""

    def _pbs_rstat(self, command):
        return "".join(
            f"Resv ID: {id}\nReserve_Name = {name}\nReserve_Owner = maya@head\n"
            f"reserve_state = RESV_CONFIRMED\nreserve_start = {_ctime(start)}\n"
            f"reserve_end = {_ctime(end)}\nresv_nodes = (n1:ncpus=8)\n\n"
            for id, (name, start, end) in self.reservations.items()
        )


QHOST = """<qhost><host name='n1'><hostvalue name='num_proc'>8</hostvalue>
<hostvalue name='load_avg'>0.01</hostvalue><queue name='all.q'>
<queuevalue qname='all.q' name='slots_used'>0</queuevalue>
<queuevalue qname='all.q' name='slots'>8</queuevalue>
<queuevalue qname='all.q' name='slots_resv'>0</queuevalue>
<queuevalue qname='all.q' name='state_string'></queuevalue></queue></host></qhost>"""


class FakeGridEngine(FakeScheduler):
    def _sh(self, command):
        return "/opt/sge/default:\n"

    def _qhost(self, command):
        return QHOST

    def _qconf(self, command):
        return {
            "-sc": (FIXTURES / "gridengine/8.1.9/qconf-sc.txt").read_text(),
            "-sq": "qname all.q\nhostlist n1\npe_list smp\nslots 8\nh_rt INFINITY\n",
            "-sp": "pe_name smp\nallocation_rule $pe_slots\n",
            "-srqs": "",
            "-sconf": "reporting_params flush_time=00:00:00\n",
        }[command.argv[1]]

    def _qsub(self, command):
        return f"{self.enter(command, option(options_of(command, '#$'), '-N'))}\n"

    def _qdel(self, command):
        return self.cancel(command.argv[1].split(","))

    def _qstat(self, command):
        if "-help" in command.argv:
            return "SGE 8.1.9\n"
        if number := option(command.argv, "-j"):
            if not (task := next((each for each in self.named([number]) if each.active), None)):
                return f"Following jobs do not exist: \n{number}\n"
            context = option(task.arguments, "-ac")
            return f"job_number:      {number}\n" + (context and f"context:      {context}\n")
        self.on_poll()
        jobs = "".join(
            f"<job_list state='pending'><JB_job_number>{task.id}</JB_job_number>"
            f"<JB_name>{task.name}</JB_name><JB_owner>{task.user}</JB_owner><state>qw</state>"
            f"<JB_submission_time>{_iso(task.submit)}</JB_submission_time><slots>1</slots></job_list>"
            for task in self.tasks.values()
            if task.active
        )
        return f"<job_info><queue_info></queue_info><job_info>{jobs}</job_info></job_info>"

    def _qacct(self, command):
        """A job that was deleted before it started is not there."""
        ended = (t for t in self.tasks.values() if t.state in ("COMPLETED", "FAILED"))
        return "".join(
            f"{'=' * 62}\nhostname     n1\nowner        {task.user}\njobname      {task.name}\n"
            f"jobnumber    {task.id}\ntaskid       undefined\nqsub_time    {_ctime(task.submit)}\n"
            f"start_time   {_ctime(task.submit)}\nend_time     {_ctime(task.submit + 9)}\n"
            f"slots        1\nfailed       0\nexit_status  {task.code}\ncpu          0.1s\n"
            for task in ended
        )

    def _qrsub(self, command):
        self.number += 1
        start = _moment(option(command.argv, "-a"))
        end = start + _seconds(option(command.argv, "-d"))
        self.reservations[str(self.number)] = option(command.argv, "-N"), start, end
        return f"Your advance reservation {self.number} has been granted\n"

    def _qrdel(self, command):
        del self.reservations[command.argv[1]]
        return f"maya has deleted advance_reservation {command.argv[1]}\n"

    def _qrstat(self, command):
        summaries = "".join(
            f"<ar_summary><id>{id}</id><name>{name}</name><owner>maya</owner><state>w</state>"
            f"<start_time>{_iso(start)}</start_time><end_time>{_iso(end)}</end_time>"
            "<granted_slots_list><granted_slots queue_instance='all.q@n1' slots='8'/>"
            "</granted_slots_list></ar_summary>"
            for id, (name, start, end) in self.reservations.items()
        )
        return f"<qrstat>{summaries}</qrstat>"
