"""A `detector` or `tagger` in ONNX Runtime. Only `exporting` imports torch."""
