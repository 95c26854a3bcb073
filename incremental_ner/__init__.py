"""Teach a named-entity model new entity types, one step at a time, without its old training data.

The public names are in `__init__.pyi`, and each is loaded when it is asked for. The model classes and the pipeline
register themselves as soon as transformers and peft are imported, before this package or after it.
"""

from importlib import import_module
from importlib.metadata import version

import lazy_loader
from wrapt import register_post_import_hook

__version__ = version("incremental-ner")
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

register_post_import_hook(lambda _: import_module(".methods.generative.pointer", __name__), "transformers")
register_post_import_hook(lambda _: import_module(".integrations.pipeline", __name__), "transformers")
register_post_import_hook(lambda _: import_module(".methods.generative.prefix", __name__), "peft")
