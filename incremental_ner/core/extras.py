"""Libraries that the plain install leaves out."""

from importlib.util import find_spec

from .errors import SettingsError


def require(extra: str, what: str, *modules: str) -> None:
    if missing := [name for name in modules if find_spec(name) is None]:
        raise SettingsError(f"{what} needs {' and '.join(missing)}. Run: pip install 'incremental-ner[{extra}]'")
