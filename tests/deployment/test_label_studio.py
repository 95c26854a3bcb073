"""A round trip through a real Label Studio, in a browser. It runs on request; docs/deploying.md has the command."""

import os
import shutil
import socket
import subprocess
from contextlib import contextmanager, suppress

import httpx2 as httpx
import pytest

from incremental_ner import read_documents, read_history
from tests.deployment.running import serving, until
from tests.tiny import toy_documents

PROGRAM = os.environ.get("LABEL_STUDIO")
pytestmark = pytest.mark.skipif(not PROGRAM, reason="LABEL_STUDIO names no label-studio program")
USER, PASSWORD = "user@example.com", "only-for-this-test"
TEMPLATE = """<View><Labels name="label" toName="text">{}</Labels><Text name="text" value="$text"/></View>"""
FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@contextmanager
def label_studio(folder):
    """Gives its address. It reports to nobody, and may call a backend on loopback."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = {
        **dict.fromkeys(["COLLECT_ANALYTICS", "LATEST_VERSION_CHECK"], "false"),
        **dict.fromkeys(["ML_BLOCK_LOCAL_IP", "SSRF_PROTECTION_ENABLED"], "false"),  # For the backend and its webhook.
        **dict.fromkeys(["SENTRY_DSN", "FRONTEND_SENTRY_DSN", "PYTHONPATH"], ""),
        "XDG_CONFIG_HOME": str(folder),
        "LABEL_STUDIO_BASE_DATA_DIR": str(folder),
    }
    words = ["start", "--no-browser", "--internal-host", "127.0.0.1", "--port", str(port)]
    words += ["--username", USER, "--password", PASSWORD]

    def is_up():
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{port}/health").is_success

    with subprocess.Popen([PROGRAM, *words], env={**os.environ, **settings}) as process:
        try:
            until(is_up, 300)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()


@contextmanager
def signed_in(address):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        page = browser.new_page(base_url=address, viewport={"width": 1100, "height": 480})
        page.route(lambda url: not url.startswith(address), lambda route: route.abort())
        page.goto("/user/login/")
        page.fill("#email", USER)
        page.fill("#password", PASSWORD)
        page.click("button[type=submit]")
        yield page


def test_tasks_open_marked_and_what_is_submitted_is_learned(drugs, run, tmp_path):
    (tmp_path / "texts.txt").write_text("\n".join(document.text for document in toy_documents(40, seed=9)))
    tasks = tmp_path / "tasks.json"
    flags = ["--label", "drug", "--count", 3, "--to", "label-studio", "--output", tasks]
    assert run("suggest", drugs, tmp_path / "texts.txt", *flags)[0] == 0
    with serving(drugs, tmp_path / "log") as backend, label_studio(tmp_path) as address, signed_in(address) as page:

        def call(path, method="post", **request):
            answer = getattr(page.request, method)(f"/api/{path}", **request)
            assert answer.ok, answer.text()
            return answer.json()

        def submit(task):
            page.goto(f"/projects/{project}/data?task={task}")
            page.locator(".htx-highlight").first.wait_for()
            marked = page.locator(".htx-highlight").all_inner_texts()
            with page.expect_response(lambda answer: "/annotations" in answer.url and answer.request.method == "POST"):
                page.get_by_role("button", name="Submit").first.click()
            return marked

        labels = "".join(f'<Label value="{label}"/>' for label in ("person", "city", "drug"))
        project = call("projects", data={"title": "Drugs", "label_config": TEMPLATE.format(labels)})["id"]
        assert call("ml", data={"project": project, "title": "NER", "url": backend})["state"] == "CO"
        plain = call("tasks", data={"project": project, "data": {"text": "Ida took aspirin in Oslo"}})["id"]
        assert submit(plain) == ["Ida", "aspirin", "Oslo"]

        file = {"name": tasks.name, "mimeType": "application/json", "buffer": tasks.read_bytes()}
        imported = call(f"projects/{project}/import?return_task_ids=true", multipart={"file": file})
        assert (imported["task_count"], imported["prediction_count"]) == (3, 3)
        assert all(map(submit, imported["task_ids"]))
        (tmp_path / "export.json").write_bytes(
            page.request.get(f"/api/projects/{project}/export?exportType=JSON").body()
        )

    documents = read_documents(tmp_path / "export.json")
    assert len(documents) == 4 and all("drug" in {e.label for e in document.entities} for document in documents)
    assert run("learn", drugs, tmp_path / "export.json", "--labels", "drug")[0] == 0
    assert len(read_history(drugs)["steps"]) == 3
