"""As much of the Hub's HTTP interface as the real client needs to push and to download, on loopback."""

import base64
import hashlib
import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

TOKEN = "hf_test"


class Refusal(Exception):
    pass


class Repository:
    def __init__(self, private):
        self.private, self.commits, self.branches = private, {}, {}
        self.commit("main", {})

    def commit(self, branch, files):
        sha = hashlib.sha1(f"{id(self)} {len(self.commits)} {sorted(files.items())}".encode()).hexdigest()
        self.commits[sha], self.branches[branch] = files, sha
        return sha

    def sha(self, revision):
        if (sha := self.branches.get(revision, revision)) not in self.commits:
            raise Refusal(404, "RevisionNotFound")
        return sha

    def files(self, revision):
        return self.commits[self.sha(revision)]


class StandInHub(ThreadingHTTPServer):
    """offered: the paths that clients set out to upload. downloads: those that they fetched. refuse: routes to fail."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.clear()

    def clear(self):
        self.repositories, self.blobs, self.offered, self.downloads, self.refuse = {}, {}, [], [], None


def is_large(path):
    return path.endswith(".safetensors")


def describe(path, data):
    large = {"lfs": {"oid": hashlib.sha256(data).hexdigest(), "size": len(data), "pointerSize": 130}}
    return {"type": "file", "path": path, "size": len(data), "oid": hashlib.sha1(data).hexdigest()} | (
        large if is_large(path) else {}
    )


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def respond(self):
        path, self.extra = urlsplit(self.path).path, {}
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            if self.server.refuse and re.search(self.server.refuse, path):
                raise Refusal(400, "Refused")
            status, answer = 200, self.route(path)
        except Refusal as refusal:
            status, self.extra["X-Error-Code"] = refusal.args[:2]
            answer = {"error": refusal.args[1], **(refusal.args[2] if len(refusal.args) > 2 else {})}
        data = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(data), **self.extra}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = respond

    def route(self, path):
        hub = self.server
        if path == "/api/validate-yaml":
            return {}
        if path.startswith("/blobs/"):
            hub.blobs[hashlib.sha256(self.body).hexdigest()] = self.body
            return {}
        if path == "/api/repos/create":
            asked = json.loads(self.body)
            name = f"{asked['organization'] or 'me'}/{asked['name']}"
            if name in hub.repositories:
                raise Refusal(409, "Conflict", {"url": f"{hub.url}/{name}"})
            hub.repositories[name] = Repository(asked.get("private") or asked.get("visibility") == "private")
            return {"url": f"{hub.url}/{name}"}
        match = re.fullmatch(
            r"(?:/api/models)?/([^/]+/[^/]+?)(?:\.git/info)?(?:/([\w-]+)(?:/([^/]+)(?:/(.+))?)?)?", path
        )
        name, action, revision, file = (part and unquote(part) for part in match.groups())
        repository = hub.repositories.get(name)
        if repository is None or (repository.private and self.headers.get("Authorization") != f"Bearer {TOKEN}"):
            raise Refusal(404, "RepoNotFound")
        return getattr(self, (action or "revision").replace("-", "_"))(name, repository, revision or "main", file)

    def revision(self, name, repository, revision, _):
        return {
            "id": name,
            "private": bool(repository.private),
            "sha": repository.sha(revision),
            "siblings": [{"rfilename": p} for p in repository.files(revision)],
        }

    def refs(self, name, repository, *_):
        branches = [
            {"name": b, "ref": f"refs/heads/{b}", "targetCommit": sha} for b, sha in repository.branches.items()
        ]
        return {"branches": branches, "tags": [], "converts": []}

    def tree(self, name, repository, revision, folder):
        found = [describe(p, data) for p, data in repository.files(revision).items() if p.startswith(folder or "")]
        if not found:
            raise Refusal(404, "EntryNotFound")
        return found

    def paths_info(self, name, repository, revision, _):
        files = repository.files(revision)
        return [describe(path, files[path]) for path in parse_qs(self.body.decode())["paths"] if path in files]

    def resolve(self, name, repository, revision, path):
        self.extra["X-Repo-Commit"] = repository.sha(revision)
        if (data := repository.files(revision).get(path)) is None:
            raise Refusal(404, "EntryNotFound")
        self.extra["ETag"] = f'"{hashlib.sha256(data).hexdigest()}"'
        self.server.downloads += [path] * (self.command == "GET")
        return data

    def branch(self, name, repository, branch, _):
        if self.command == "DELETE":
            del repository.branches[branch]
        elif branch in repository.branches:
            raise Refusal(409, "Conflict")
        else:
            repository.branches[branch] = repository.sha(json.loads(self.body).get("startingPoint", "main"))
        return {}

    def preupload(self, *_):
        paths = [file["path"] for file in json.loads(self.body)["files"]]
        self.server.offered += paths
        return {
            "files": [
                {"path": p, "uploadMode": "lfs" if is_large(p) else "regular", "shouldIgnore": False} for p in paths
            ]
        }

    def lfs(self, *_):
        upload = {"actions": {"upload": {"href": f"{self.server.url}/blobs/new"}}}
        return {"objects": [{**wanted, **upload} for wanted in json.loads(self.body)["objects"]]}

    def commit(self, name, repository, branch, _):
        files = dict(repository.files(branch))
        for line in map(json.loads, self.body.splitlines()):
            kind, value = line["key"], line["value"]
            if kind == "header" and value.get("parentCommit") not in (None, repository.sha(branch)):
                raise Refusal(412, "StaleParent")
            if kind in ("file", "lfsFile"):
                files[value["path"]] = (
                    base64.b64decode(value["content"]) if kind == "file" else self.server.blobs[value["oid"]]
                )
            elif kind == "deletedFile":
                del files[value["path"]]
        sha = repository.commit(branch, files)
        return {"commitUrl": f"{self.server.url}/{name}/commit/{sha}", "commitOid": sha}
