"""A Weights & Biases server on the loopback interface, with just enough for the real client and `wandb sync`."""

import gzip
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class StoredRun:
    lines: dict[int, str] = field(default_factory=dict)  # The client gives each row's position.
    summary: str = "{}"

    @property
    def rows(self):
        assert sorted(self.lines) == list(range(len(self.lines)))
        return [json.loads(self.lines[position]) for position in range(len(self.lines))]


class WandbServer(ThreadingHTTPServer):
    """It is also the client's proxy, so that a request for any other host ends here, in `strays`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.runs, self.strays, self.openings = {}, [], 0
        self.refusals = {"opening": 0, "rows": 0}  # How many of the next such requests fail.
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def refuses(self, kind):
        self.refusals[kind] -= (is_refused := self.refusals[kind] > 0)
        return is_refused

    def graphql(self, query, variables):
        if "upsertBucket(" in query:
            name, project = variables.get("name"), variables.get("project")
            if name and project:
                self.runs.setdefault((project, name), StoredRun())
            owner = {"id": "p", "name": project or "", "entity": {"id": "e", "name": "team"}}
            bucket = {"id": name or "r", "name": name or "", "displayName": "run", "config": "{}", "project": owner}
            return {"upsertBucket": {"bucket": bucket, "inserted": True, "serverSettings": {"serverMessages": []}}}
        if "historyTail" in query:
            self.openings += 1
            if self.refuses("opening"):
                return None
            return {
                "model": {"id": "p", "bucket": _resume_status(self.runs.get((variables["project"], variables["name"])))}
            }
        if "createRunFiles(" in query:
            files = [{"name": name, "uploadUrl": f"{self.url}/upload"} for name in variables["files"]]
            return {"createRunFiles": {"runID": "r", "uploadHeaders": [], "files": files}}
        if "__type" in query:
            names = ("createRunFiles", "serverInfo", "viewer")
            kinds = re.findall(r"(\w+): __type", query)
            return {kind: {"fields": [{"name": name} for name in names], "inputFields": []} for kind in kinds}
        viewer = {"id": "v", "entity": "team", "username": "user", "flags": "{}", "teams": {"edges": []}}
        return {"viewer": viewer, "serverInfo": {"features": []}}

    def file_stream(self, project, name, files):
        if (history := files.get("wandb-history.jsonl")) and self.refuses("rows"):
            return None
        run = self.runs[project, name]
        if history:
            run.lines.update(enumerate(history["content"], history["offset"]))
        if summary := files.get("wandb-summary.json"):
            run.summary = summary["content"][-1]
        return {"exitcode": None, "limits": {}}


def _resume_status(run):
    return run and {
        "id": "r",
        "config": "{}",
        "wandbConfig": '{"t": 1}',
        "summaryMetrics": run.summary,
        "historyLineCount": len(run.lines),
        "historyTail": json.dumps([json.dumps(row) for row in run.rows[-1:]]),
        "eventsLineCount": 0,
        "eventsTail": "[]",
        "logLineCount": 0,
        "tags": [],
    }


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = gzip.decompress(body) if self.headers.get("Content-Encoding") == "gzip" else body
        if self.path == "/graphql":
            request = json.loads(body)
            data = self.server.graphql(request["query"], request.get("variables") or {})
            answer = data and {"data": data}
        elif stream := re.fullmatch(r"/files/[^/]+/([^/]+)/([^/]+)/file_stream", self.path):
            answer = self.server.file_stream(*stream.groups(), json.loads(body).get("files") or {})
        elif self.path == "/upload":
            answer = {}
        else:
            self.server.strays.append(self.path)
            answer = None
        content = json.dumps(answer or {}).encode()
        self.send_response(403 if answer is None else 200)  # The client does not try a 403 again.
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_PUT = do_GET = do_CONNECT = do_POST

    def log_message(self, *_):
        pass
