"""The routes. No body, and no error that might quote one, is logged."""

import json
import logging
import traceback
from collections.abc import Mapping, Sequence
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request, Response
from starlette.exceptions import HTTPException as AnyHTTPException

from incremental_ner.core import DataError, Entity, IncrementalNERError
from incremental_ner.core.settings import ByType
from incremental_ner.recognizer import IncrementalNER

from .batching import Batcher, QueueFullError
from .following import Following
from .guard import admit, body_of
from .label_studio import fields_in, prediction

_PARAMETERS = ("min_score", "keep_overlaps", "ignore_labels")
_OF_THE_STOCK_PIPELINE = ("aggregation_strategy", "stride")
"""They are taken and have no effect: entities are always whole, and long texts are always read in windows."""
logger = logging.getLogger(__name__)


class Json(Response):
    """In ASCII, which has an escape for a lone surrogate."""

    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return json.dumps(content).encode()


def application(current: Following, token: str, min_score: ByType = 0.0) -> FastAPI:
    async def admitted(request: Request) -> None:
        admit(request, token)

    app, batcher = FastAPI(openapi_url=None), Batcher()
    routes = APIRouter(dependencies=[Depends(admitted)])

    async def found_in(ner: IncrementalNER, texts: Sequence[str], given: Mapping[str, Any]) -> list[list[Entity]]:
        own = {k: v for k, v in min_score.items() if k in ner.labels} if isinstance(min_score, Mapping) else min_score
        try:
            return await batcher.predict(ner, texts, **{"min_score": own, **given})
        except QueueFullError:
            raise HTTPException(503, "The queue is full. Try again shortly.", {"Retry-After": "1"}) from None
        except IncrementalNERError:
            raise
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            logger.error("A prediction failed with %s, at %s:%s.", type(error).__name__, place.filename, place.lineno)
            raise HTTPException(500, "The prediction failed. The server's log says where.") from None

    @app.get("/health")
    async def health() -> Json:
        return Json({"status": "UP"})

    @routes.post("/")
    async def tag(request: Request) -> Json:
        body, ner = await body_of(request), current.ner
        inputs, settings = body.get("inputs"), _settings(body, ner.labels)
        texts: list[Any] = inputs if isinstance(inputs, list) else [inputs]
        if not all(isinstance(text, str) for text in texts):
            raise DataError('The body needs "inputs": a text, or a list of texts.')
        ignored = settings.pop("ignore_labels", [])
        rows = [[e.to_row() for e in own if e.label not in ignored] for own in await found_in(ner, texts, settings)]
        return Json(rows if isinstance(inputs, list) else rows[0], headers={"X-Model-Version": ner.version})

    @routes.post("/setup")
    async def setup(request: Request) -> Json:
        await body_of(request)
        return Json({"model_version": current.ner.version})

    @routes.post("/predict")
    async def predict(request: Request) -> Json:
        if not isinstance(tasks := (body := await body_of(request)).get("tasks"), list):
            raise DataError('This route is Label Studio\'s, and needs "tasks". Send plain texts to /.')
        fields = fields_in(body.get("label_config"), (ner := current.ner).labels)
        found = iter(await found_in(ner, [field.text_of(task) for task in tasks for field in fields], {}))
        return Json({"results": [prediction(fields, [next(found) for _ in fields], ner.version) for _ in tasks]})

    @routes.post("/webhook")
    async def webhook() -> Json:
        """An annotation teaches nothing until somebody runs `learn`."""
        return Json({})

    @app.exception_handler(AnyHTTPException)
    async def refused(_: Request, error: AnyHTTPException) -> Json:
        return Json({"error": error.detail}, error.status_code, error.headers)

    @app.exception_handler(IncrementalNERError)
    async def mistaken(_: Request, error: IncrementalNERError) -> Json:
        return Json({"error": str(error)}, 400)

    app.include_router(routes)
    return app


def _settings(body: Mapping[str, Any], labels: Sequence[str]) -> dict[str, Any]:
    if misplaced := [name for name in _PARAMETERS if name in body]:
        raise DataError(f'{misplaced[0]} belongs inside "parameters".')
    if not isinstance(parameters := body.get("parameters") or {}, dict):
        raise DataError(f'"parameters" must be an object with any of {", ".join(_PARAMETERS)}.')
    if unknown := sorted(parameters.keys() - {*_PARAMETERS, *_OF_THE_STOCK_PIPELINE}):
        raise DataError(f"There is no parameter {unknown[0]!r}. There are {', '.join(_PARAMETERS)}.")
    given = {name: parameters[name] for name in _PARAMETERS if parameters.get(name) is not None}
    if not isinstance(given.get("ignore_labels", []), list) or not isinstance(given.get("keep_overlaps", True), bool):
        raise DataError("ignore_labels must be a list of types, and keep_overlaps true or false.")
    if unknown := [label for label in given.get("ignore_labels", []) if label not in ("O", *labels)]:
        raise DataError(f"ignore_labels names {unknown[0]!r}, but the model's types are {list(labels)}.")
    return given
