"""The package as a part of other libraries: a pipeline, a metric."""
