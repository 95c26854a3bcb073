import ast
from pathlib import Path

import incremental_ner

ROOT = Path(incremental_ner.__file__).parent
LAYERS = [
    {"core"},
    {"text"},
    {"formats", "evaluation"},
    {"methods", "pages"},
    {"inference", "storage"},
    {"learning"},
    {"recognizer", "experiment"},
    {"integrations", "report", "serving"},
    {"cli"},
]


def imports(part):
    """The parts of the package, and the libraries, that `part` imports."""
    found = set()
    for path in [*ROOT.glob(f"{part}.py"), *ROOT.glob(f"{part}/**/*.py")]:
        depth = len(path.relative_to(ROOT).parts)
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level in (0, depth):
                found.add(node.module.removeprefix("incremental_ner.").split(".")[0])
            elif isinstance(node, ast.Import):
                found.update(alias.name.split(".")[0] for alias in node.names)
    return found


def test_a_layer_imports_only_from_those_before_it():
    parts = set().union(*LAYERS)
    assert parts == {path.stem for path in ROOT.iterdir() if not path.name.startswith(("_", "py."))}
    assert "storage" in imports("learning")
    for number, layer in enumerate(LAYERS):
        for part in layer:
            assert imports(part) & parts <= set().union(*LAYERS[:number]), part


def test_nothing_below_the_methods_uses_torch():
    assert "torch" in imports("methods")
    assert not {"torch", "transformers"} & set().union(*map(imports, ["core", "text", "formats", "evaluation"]))
