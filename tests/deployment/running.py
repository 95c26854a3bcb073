"""The real command, on a free port of loopback."""

import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager


def until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value


@contextmanager
def serving(model, log, *flags, **environment):
    """Gives the server's address."""
    words = [sys.executable, "-m", "incremental_ner", "serve", model, "--port", "0", *flags]
    with log.open("w") as file:
        process = subprocess.Popen(words, stdout=file, stderr=file, env={**os.environ, **environment})
    try:
        found = until(lambda: re.search(r"http://\S+", log.read_text()) or process.poll() is not None)
        assert found is not True, log.read_text()
        yield found[0]
    finally:
        process.terminate()
        process.wait()
