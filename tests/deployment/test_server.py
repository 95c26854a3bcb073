import asyncio
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import httpx2 as httpx
import pytest
from huggingface_hub import InferenceClient

from incremental_ner import IncrementalNER, read_documents, rollback
from incremental_ner.serving import batching
from incremental_ner.serving.app import application
from incremental_ner.serving.following import Following
from tests.deployment.running import serving, until
from tests.tiny import toy_documents

TEXT, FOUND = "Ida took aspirin", [("person", "Ida", 0, 3), ("drug", "aspirin", 9, 16)]
TEMPLATE = """<View><Labels name="ner" toName="body"><Label value="PERSON"/><Label value="Medicine"
predicted_values="pill, drug"/></Labels><Text name="body" value="$note"/></View>"""


def places(rows):
    return [(row["entity_group"], row["word"], row["start"], row["end"]) for row in rows]


def client_of(ner, token="", base="http://127.0.0.1"):
    return httpx.AsyncClient(transport=httpx.ASGITransport(application(SimpleNamespace(ner=ner), token)), base_url=base)


@pytest.fixture
def ner(onnx):
    return IncrementalNER.from_pretrained(onnx)


@pytest.fixture
def post(ner):
    def send(path, token="", base="http://127.0.0.1", **request):
        return asyncio.run(client_of(ner, token, base).post(path, **request))

    return send


class Held:
    """A model that answers only once it is let go, and notes each batch."""

    version, labels = "1", ("person",)

    def __init__(self):
        self.batches, self.going = [], threading.Event()

    def predict_many(self, texts, **settings):
        self.batches.append(texts)
        self.going.wait()
        if "poison" in texts:
            raise RuntimeError("poison")
        return [[] for _ in texts]


def test_steps_come_and_go_under_load_and_no_text_is_logged(drugs, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    done, log = threading.Event(), tmp_path / "log"
    with serving(drugs, log) as address, ThreadPoolExecutor(4) as pool:

        def labels():
            return [row["entity_group"] for row in httpx.post(address, json={"inputs": TEXT}).raise_for_status().json()]

        def ask():
            return {tuple(labels()) for _ in iter(done.is_set, True)}

        assert places(InferenceClient(address).token_classification(TEXT)) == FOUND
        clients = [pool.submit(ask) for _ in range(4)]
        try:
            IncrementalNER.from_pretrained(drugs).rename("drug", "DRUG", save_to=drugs)
            until(lambda: labels() == ["person", "DRUG"])
            rollback(drugs, 1)
            until(lambda: labels() == ["person"])
        finally:
            done.set()
        assert set().union(*(c.result() for c in clients)) <= {("person", "drug"), ("person", "DRUG"), ("person",)}
        assert httpx.post(f"{address}/aspirin?aspirin", content=b"aspirin").status_code == 404
        with socket.create_connection(("127.0.0.1", httpx.URL(address).port)) as connection:
            connection.sendall(b"POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1000001\r\n\r\n")
            assert connection.recv(12) == b"HTTP/1.1 413"
    assert log.read_text().count("Now serving") == 2 and "aspirin" not in log.read_text()


def test_the_old_model_serves_while_the_new_one_does_not_open(drugs, caplog):
    current = Following(drugs, {})
    IncrementalNER.from_pretrained(drugs).rename("drug", "DRUG", save_to=drugs)
    (drugs / "step-3/detector.json").write_text("{")
    for _ in range(2):
        current.refresh()
    assert current.ner.labels == ("person", "city", "drug") and caplog.text.count("Still serving") == 1
    rollback(drugs, 1)
    current.refresh()
    assert current.ner.labels == ("person", "city")


def test_one_text_or_several_with_parameters(post):
    assert places(post("/", json={"inputs": TEXT}).json()) == FOUND
    answer = post("/", json={"inputs": [TEXT, ""], "parameters": {"ignore_labels": ["person"]}})
    assert list(map(places, answer.json())) == [FOUND[1:], []]
    assert places(post("/", json={"inputs": TEXT, "parameters": {"min_score": {"drug": 1}}}).json()) == FOUND[:1]
    assert post("/", json={"inputs": []}).json() == []
    assert post("/", content=json.dumps({"inputs": "Ida \ud800"})).status_code == 200


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"Ida",
        b"[1]",
        b'{"text": "Ida"}',
        b'{"inputs": [1]}',
        b'{"inputs": "Ida", "min_score": 1}',
        b'{"inputs": "Ida", "parameters": {"ignore_labels": ["Person"]}}',
        b'{"inputs": "Ida", "parameters": {"top_k": 1}}',
        b'{"inputs": "Ida", "parameters": {"min_score": "high"}}',
        b'{"inputs": "Ida", "parameters": {"min_score": {"planet": 0.5}}}',
    ],
)
def test_a_mistaken_body_gets_its_reason(post, body):
    answer = post("/", content=body)
    assert answer.status_code == 400 and len(answer.json()["error"]) > 20


def test_a_body_of_unstated_length_is_read_only_up_to_the_limit(post):
    sent = []

    async def endless():
        while True:
            sent.append(1)
            yield b" " * 100_000

    assert post("/", content=endless()).status_code == 413 and len(sent) == 11


def test_a_token_is_needed_for_all_but_health(post, ner):
    body = {"json": {"inputs": TEXT, "tasks": []}, "token": "s3cret", "base": "http://ner.example"}
    for path in ("/", "/setup", "/predict", "/webhook"):
        assert post(path, **body).status_code == post(path, auth=("s3cret", "x"), **body).status_code == 401
    assert post("/", headers={"Authorization": "Bearer s3cret"}, **body).status_code == 200
    assert post("/", auth=("anyone", "s3cret"), **body).status_code == 200
    assert asyncio.run(client_of(ner, "s3cret").get("/health")).json() == {"status": "UP"}
    assert post("/", json={"inputs": TEXT}, base="http://ner.example").status_code == 403


def test_another_address_needs_a_token_and_a_used_port_is_named(onnx, run, monkeypatch):
    monkeypatch.setenv("INCREMENTAL_NER_TOKEN", " ")
    code, _, err = run("serve", onnx, "--host", "0.0.0.0")
    assert code == 2 and "INCREMENTAL_NER_TOKEN" in err
    with socket.create_server(("127.0.0.1", 0)) as taken:
        code, _, err = run("serve", onnx, "--port", taken.getsockname()[1])
    assert code == 2 and "cannot be used" in " ".join(err.split())


def test_waiting_requests_share_a_batch_health_answers_and_a_full_queue_refuses(monkeypatch, caplog):
    monkeypatch.setattr(batching, "MAX_REQUESTS", 4)

    async def scene(model):
        client, asked = client_of(model), []
        try:
            for text in ("a", "b", "poison", "c"):
                asked.append(asyncio.create_task(client.post("/", json={"inputs": text})))
                while not model.batches:
                    await asyncio.sleep(0.01)
            await asyncio.sleep(0.05)
            meanwhile = [await client.post("/", json={"inputs": "d"}), await client.get("/health")]
        finally:
            model.going.set()
        answers = [*meanwhile, *await asyncio.gather(*asked), await client.post("/", json={"inputs": "d"})]
        return [answer.status_code for answer in answers]

    assert asyncio.run(scene(model := Held())) == [503, 200, 200, 200, 500, 200, 200]
    assert model.batches[:2] == [["a"], ["b", "poison", "c"]] and "poison" not in caplog.text


def test_a_long_request_takes_turns_with_short_ones(ner, monkeypatch):
    monkeypatch.setattr(batching, "TURN_CHARACTERS", 200)
    texts, ended = [document.text for document in toy_documents(40)], []

    async def ask(batcher, some):
        found = await batcher.predict(ner, some)
        ended.append(len(some))
        return [[entity.key for entity in own] for own in found]

    async def scene(batcher):
        return await asyncio.gather(ask(batcher, texts), ask(batcher, texts[3:4]))

    expected = [[entity.key for entity in own] for own in ner.predict_many(texts)]
    assert asyncio.run(scene(batching.Batcher())) == [expected, expected[3:4]] and ended == [1, 40]


def test_label_studio_gets_a_prediction_for_each_task_in_its_own_names(post, ner, tmp_path):
    tasks = [{"id": 1, "data": {"note": "Ida took aspirin in Oslo"}}, {"id": 2, "data": {"note": None}}]
    assert post("/setup", json={"schema": TEMPLATE}).json() == {"model_version": ner.version}
    first, second = post("/predict", json={"tasks": tasks, "label_config": TEMPLATE}).json()["results"]
    assert (first["model_version"], second["result"]) == (ner.version, [])
    assert {(r["from_name"], r["to_name"], r["type"]) for r in first["result"]} == {("ner", "body", "labels")}
    assert len({result["id"] for result in first["result"]}) == 2
    (tmp_path / "export.json").write_text(json.dumps([{**tasks[0], "annotations": [{"result": first["result"]}]}]))
    (document,) = read_documents(tmp_path / "export.json")
    assert [(e.text, e.label) for e in document.entities] == [("Ida", "PERSON"), ("aspirin", "Medicine")]
    refusal = post("/predict", json={"tasks": tasks, "label_config": '<View><Text name="a" value="$a"/></View>'})
    assert refusal.status_code == 400 and "person, city, drug" in refusal.json()["error"]
