import ast
from pathlib import Path

import incremental_ner

ROOT = Path(incremental_ner.__file__).parent
LAYERS = [
    {"documents", "errors", "checks", "devices", "limits", "files", "backbone"},
    {"data"},
    {"evaluation"},
    {"methods"},
    {"inference"},
    {"training"},
    {"storage"},
    {"checking"},
    {"learning"},
    {"recognizer"},
    {"experiment", "pipeline", "report", "tagging"},
    {"demo", "cli"},
]


def imports(part):
    """The parts of the package, and the libraries, that `part` imports."""
    found = set()
    for path in [*ROOT.glob(f"{part}.py"), *ROOT.glob(f"{part}/**/*.py")]:
        depth = len(path.relative_to(ROOT).parts)
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level in (0, depth):
                found.add(node.module.split(".")[0])
            elif isinstance(node, ast.Import):
                found.update(alias.name.split(".")[0] for alias in node.names)
    return found


def test_a_layer_imports_only_from_those_before_it():
    parts = {path.stem for path in ROOT.iterdir() if not path.name.startswith(("_", "py."))}
    assert parts == set().union(*LAYERS)
    for number, layer in enumerate(LAYERS):
        for part in layer:
            assert not imports(part) & set().union(*LAYERS[number + 1 :]), part


def test_data_and_scores_do_not_use_torch():
    assert "torch" in imports("training")
    assert not {"torch", "transformers"} & (imports("data") | imports("evaluation"))
