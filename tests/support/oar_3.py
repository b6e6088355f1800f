"""A local server after OAR 3.0.2's replies in fixtures/, and after its source."""

import re
import time

from tests.support.oar_server import Home, items_of, page_of

_ENDED = ("Terminated", "Error")
_TYPES = {"after": list, "array": int, "hold": bool, "resource": list, "checkpoint": int}


class Oar3:
    """It takes jobs from alice. With `busy`, it begins with the jobs of the real server."""

    def __init__(self, *, busy=False):
        listed = items_of("jobs", "3.0.2")
        self._all = {job["id"]: job for job in listed} if busy else {}
        self._waiting = next(job for job in listed if job["state"] == "Waiting")
        self._resources = items_of("resources", "3.0.2")
        self.posted, self.home, self.files = [], Home(), {}

    @property
    def jobs(self):
        return {id: job for id, job in self._all.items() if job["state"] not in _ENDED}

    def __call__(self, path, query, headers):
        if path == "/version":
            return 200, {"oar_version": "3.0.2"}
        if path == "/whoami":
            return 200, {"authenticated_user": "alice"}
        if (path, query.get("detailed")) == ("/resources", ["true"]):
            return page_of(self._resources, query, strict=True)
        if path == "/jobs":
            chosen = self._chosen(query)
            if "offset" in query:
                return page_of(chosen, query, strict=True)
            return 200, {"total": len(chosen), "offset": 0, "items": chosen}
        if number := re.fullmatch(r"/jobs/(\d+)", path):
            job = self._all.get(int(number[1]))
            return (200, job) if job else (500, "Internal Server Error")
        if path == "/media" and (name := query["path_filename"][0]) in self.files:
            return 200, self.files[name]
        return 404, {"detail": "Not Found"}

    def _chosen(self, query):
        """A key that it does not know is ignored."""
        jobs = self._all.values()
        if not query.keys() & {"job_ids", "array", "states"}:
            jobs = self.jobs.values()
        for key, field in {
            "job_ids": "id",
            "array": "array_id",
            "states": "state",
            "user": "user",
        }.items():
            if key in query:
                jobs = [job for job in jobs if str(job[field]) in query[key]]
        return [job for job in jobs if job["assigned_moldable_job"] or not job["stop_time"]]

    def post(self, body):
        """It drops `reservation` and `anterior`, and names only the first task of an array."""
        self.posted.append(body)
        if any(not isinstance(body[key], kind) for key, kind in _TYPES.items() if key in body):
            return 422, {"detail": [{"msg": "value is not valid"}]}
        first = self.enqueue(body)
        for _ in range(1, body.get("array", 1)):
            self._all[self.enqueue(body)]["array_id"] = first
        return 200, {"id": first}

    def enqueue(self, body):
        number = max(self._all, default=100) + 1
        self._all[number] = self._waiting | {
            **dict.fromkeys(("id", "array_id"), number),
            **dict.fromkeys(
                ("stdout_file", "stderr_file"),
                body.get("stdout", "").replace("%jobid%", str(number)),
            ),
            "name": body.get("name"),
            "user": "alice",
            "launching_directory": body.get("directory", "/home/alice"),
            "command": body["command"],
            "state": "Hold" if body.get("hold") else "Waiting",
            "submission_time": int(time.time()),
        }
        return number

    def end(self, number, state, **fields):
        ran = dict.fromkeys(("start_time", "stop_time"), int(time.time()))
        self._all[number] |= ran | {"state": state, "assigned_moldable_job": number, **fields}

    def hold(self, number, is_held):
        self._all[number]["state"] = "Hold" if is_held else "Waiting"
        return 200, {"id": number, "cmd_output": "", "exit_status": 0}

    def delete(self, number):
        self.end(number, "Error", assigned_moldable_job=0, events=[{"type": "FRAG_JOB_REQUEST"}])
        return 200, {"id": number, "cmd_output": "", "exit_status": 0}
