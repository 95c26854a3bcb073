"""Each of these needs an interpreter of its own."""

import subprocess
import sys

import pytest

import incremental_ner

REGISTERED = """
from transformers import AutoConfig, pipeline
assert type(AutoConfig.for_model("pointer-bart")).__name__ == "PointerBartConfig"
from peft import PeftConfig
assert PeftConfig.from_pretrained("tests/fixtures/format-1/prefix/step-2").block_lengths[1]
assert isinstance(pipeline("incremental-ner", model="tests/fixtures/format-1/pointer")("we saw Ida"), list)
"""


def python(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_the_package_its_readers_and_its_command_load_without_torch():
    python(
        "import sys, incremental_ner.cli; from incremental_ner import Document, read_documents, read_history;"
        "assert not {'torch', 'transformers', 'peft'} & set(sys.modules)"
    )


@pytest.mark.parametrize(
    "first",
    [
        "import incremental_ner",
        "import peft, incremental_ner",
        "import sys; sys.argv[0] = 'incremental-ner'; from incremental_ner import DynamicPrefixConfig",
    ],
)
def test_importing_the_package_is_all_that_transformers_and_peft_need(first):
    python(first + REGISTERED)


def test_every_public_name_loads():
    assert {"IncrementalNER", "Method", "rollback"} < set(incremental_ner.__all__) <= set(dir(incremental_ner))
    assert [getattr(incremental_ner, name).__name__ for name in incremental_ner.__all__] == incremental_ner.__all__
