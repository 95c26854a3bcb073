"""A model over HTTP. Only `server` may be imported without the extra `serve`."""

TOKEN = "INCREMENTAL_NER_TOKEN"
