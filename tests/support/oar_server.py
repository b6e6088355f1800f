"""A local server in the shapes of OAR 2.5 and of Grid'5000's proxy, from real replies."""

import gzip
import json
import re
import threading
import time
from contextlib import contextmanager, suppress
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit
from zoneinfo import ZoneInfo

from tests.support.paths import FIXTURES

PAGE_LIMIT = 7


def items_of(name, version="2.5.9"):
    packed = (FIXTURES / f"oar/{version}/{name}.json.gz").read_bytes()
    return json.loads(gzip.decompress(packed))["items"]


def page_of(items, query, *, strict=False):
    offset = int(query["offset"][0])
    if strict and offset and offset >= len(items):
        return 404, {"detail": "Not Found"}
    chosen = items[offset : offset + min(PAGE_LIMIT, int(query["limit"][0]))]
    return 200, {"total": len(items), "offset": offset, "items": chosen}


def oar_2(prefix=""):
    lists = {f"{prefix}/{name}/details.json": items_of(name) for name in ("resources", "jobs")}

    def answer(path, query, headers):
        if path == f"{prefix}/version":
            wanted = headers["Accept"] == "application/json"
            return (200, {"oar_version": "2.5.9 (Canicule)"}) if wanted else (406, {})
        return page_of(lists[path], query) if path in lists else (404, {})

    return answer


class Home:
    """The media pages of OAR 2.5's oarapi.pl. An upload makes its folders, open to all."""

    def __init__(self):
        self.files, self.modes = {}, {}
        self.exposed = []
        """What lay in an open folder at any time."""
        self.status = self.room = None

    def get(self, path):
        return (200, self.files[path]) if path in self.files else (404, {})

    def post(self, path, body):
        if self.status:
            return self.status, {}
        if path.startswith("chmod/"):
            if (folder := path.removeprefix("chmod/")) not in self.modes:
                return 400, {"title": "chmod error"}
            self.modes[folder] = json.loads(body)["mode"]
            return 202, ""
        path = path.removeprefix("force/")
        self.files[path] = body[: self.room]
        if self.modes.setdefault(path.rpartition("/")[0], "755") != "700":
            self.exposed.append(body)
        return 201, {"status": "created"}


class Bookable:
    """An empty cluster that takes reservations from alice, in Paris time."""

    def __init__(self, zone="Europe/Paris"):
        self.jobs, self.ended, self.posted, self.home = {}, {}, [], Home()
        self.refusal = self.reply = self.on_post = None
        self.keeps = False
        """It refuses to delete."""
        self._zone, self._resources = ZoneInfo(zone), items_of("resources")

    def __call__(self, path, query, headers):
        if path == "/version":
            return 200, {"oar_version": "2.5.9"}
        if path.startswith("/media/"):
            return self.home.get(path.removeprefix("/media/"))
        if path == "/timezone.json":
            return 200, {"timezone": datetime.now(self._zone).tzname()}
        if number := re.fullmatch(r"/jobs/(\d+)(\.json)?", path):
            return 200, (self.jobs | self.ended)[int(number[1])]
        items = self._resources if path.startswith("/resources") else self._chosen(query)
        return 200, {"total": len(items), "items": items}

    def _chosen(self, query):
        """The active jobs, unless ids or states are named."""
        if ids := re.findall(r"\d+", " ".join(query.get("ids", ()))):
            return [job for id, job in (self.jobs | self.ended).items() if str(id) in ids]
        return list((self.ended if query.keys() & {"state", "states"} else self.jobs).values())

    def end(self, number, state, **fields):
        told = {"state": state, "stop_time": int(time.time()), **fields}
        self.ended[number] = self.jobs.pop(number) | told

    def reserve(self, hosts, start, walltime, owner="alice", name="FUNK"):
        number = len(self.posted) + len(self.jobs) + len(self.ended) + 1
        cores = [core for core in self._resources if core["network_address"] in hosts]
        self.jobs[number] = {
            **dict.fromkeys(("project", "submission_time", "array_id", "queue")),
            "id": number,
            "owner": owner,
            "name": name,
            "state": "Waiting",
            "reservation": "Scheduled",
            "types": [],
            "start_time": start,
            "walltime": walltime,
            "resources": [core | {"status": "reserved"} for core in cores],
        }
        return number

    def enqueue(self, body):
        number = self.reserve([], 0, 60, name=body.get("name"))
        told = {"reservation": "None", "command": body["command"], "array_id": number}
        self.jobs[number] |= told | {"submission_time": int(time.time())}
        return number

    def post(self, body):
        self.posted.append(body)
        if self.on_post:
            self.on_post()
        if self.refusal:
            return 400, {"code": 400, "message": f"status 10: OAR_JOB_ID=9\n{self.refusal}\nCmd: x"}
        if "reservation" not in body:
            return self.reply or (201, {"id": self.enqueue(body)})
        resource = "".join(body["resource"])
        start = datetime.fromisoformat(body["reservation"]).replace(tzinfo=self._zone)
        hours, minutes, seconds = map(int, resource.rpartition("=")[2].split(":"))
        hosts = re.findall(r"'([^']+)'", resource)
        number = self.reserve(hosts, int(start.timestamp()), hours * 3600 + minutes * 60 + seconds)
        return self.reply or (201, {"id": number})

    def delete(self, number):
        if self.keeps or number not in self.jobs:
            return 400, {"code": 400, "message": "Error: not yours"}
        self.end(number, "Error", events=[{"type": "FRAG_JOB_REQUEST"}])
        return 202, {"id": str(number)}


def guarded(answer, authorization):
    def check(path, query, headers):
        if headers.get("Authorization") == authorization:
            return answer(path, query, headers)
        return 401, f"<html>{headers.get('Authorization')} is refused</html>"

    return check


@contextmanager
def serve(answer, tls=None):
    """`answer` gives a status and a body; for a redirect, the body is where to."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            url = urlsplit(self.path)
            with suppress(ConnectionError):  # the client has given up
                self.reply(*answer(url.path, parse_qs(url.query), self.headers))

        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"])).decode()
            if self.path.startswith("/media/"):
                self.reply(*answer.home.post(self.path.removeprefix("/media/"), body))
            elif "/deletions/" in self.path:
                self.do_DELETE()
            elif action := re.fullmatch(r"/jobs/(\d+)/(holds|resumptions)/new.*", self.path):
                self.reply(*answer.hold(int(action[1]), action[2] == "holds"))
            else:
                self.reply(*answer.post(json.loads(body)))

        def do_DELETE(self):
            self.reply(*answer.delete(int(re.search(r"\d+", self.path)[0])))

        def reply(self, status, body):
            self.send_response(status)
            if status == 302:
                self.send_header("Location", body + self.path)
            self.end_headers()
            self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http{'s' if tls else ''}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
