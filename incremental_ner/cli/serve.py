"""`serve`."""

import logging
from typing import Annotated

from typer import Option

import incremental_ner
from incremental_ner.core import SettingsError

from . import options as o


def serve(
    model: o.SavedModel,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Any but loopback needs a token, in INCREMENTAL_NER_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(metavar="N", help="0 takes any free one.")] = 8000,
    min_score: o.MinScore = "0",
    device: o.Device = None,
    dtype: o.Dtype = None,
) -> None:
    """Answer over HTTP, as a Hugging Face endpoint and as Label Studio's ML backend. It follows the folder's steps."""
    if model.checkpoint_tags is not None:
        raise SettingsError(
            "serve takes no --checkpoint-tags. Give them to export, and serve the folder that it writes."
        )
    logging.getLogger("incremental_ner.serving").setLevel(logging.INFO)
    least = o.by_type(min_score, flag="--min-score")
    incremental_ner.serve(model.model, host=host, port=port, min_score=least, **model.opening(device, dtype))
