import io
import os
import select
import signal
import sys
import time

import pytest

from incremental_ner import Document, Entity, read_documents, write_documents

TEXTS = ["aspirin or water", "\x1b[2Jinsulin [b]", "soup"]


@pytest.fixture
def files(tmp_path):
    spans = [[(0, 7), (11, 16)], [(4, 11)], [(0, 4)]]
    guesses = ([Entity(*span, "drug", score=0.4, suggested=True) for span in own] for own in spans)
    write_documents(map(Document, TEXTS, guesses), tmp_path / "suggestions.jsonl")
    return ["review", tmp_path / "suggestions.jsonl", "--output", tmp_path / "answers.jsonl"]


def answers(path):
    return [
        ([e.text for e in d.entities], [e.text for e in d.rejected], d.annotated_labels) for d in read_documents(path)
    ]


def test_it_goes_on_where_it_stopped_and_can_undo_across_that(files, run, monkeypatch):
    def press(keys):
        monkeypatch.setattr(sys, "stdin", io.StringIO(keys))
        return run(*files)

    code, out, err = press("uYxyq")
    assert code == 0 and "nothing to undo" in out and "the other 2" in err
    assert answers(files[-1]) == [(["aspirin", "water"], [], set())]
    code, out, err = press("un\ny\ns\n")
    assert "1 of 4" not in out and "\x1b[2J" not in out and "4 of 4 suggestions" in err
    assert answers(files[-1]) == [(["aspirin"], ["water"], set()), (["insulin"], [], set())]
    before = files[-1].read_bytes()
    assert press("yyy")[1] == "" and files[-1].read_bytes() == before


def test_another_kind_of_file_is_not_written_to(files, run):
    files[-1].write_text("my notes")
    code, _, err = run(*files)
    assert code == 2 and "line 1" in err and files[-1].read_text() == "my notes"
    assert run(*files[:-1], files[1])[0] == 2


@pytest.mark.skipif(sys.platform == "win32", reason="There is no pty.")
@pytest.mark.filterwarnings("ignore:.*forkpty")
def test_in_a_terminal_a_key_needs_no_enter_and_a_kill_loses_no_answer(files):
    import pty
    import termios

    child, terminal = pty.fork()
    if not child:
        os.execv(sys.executable, [sys.executable, "-m", "incremental_ner", *map(str, files)])

    def wait_for(text):
        """And until the terminal gives single keys, before which it would discard them."""
        shown, deadline = b"", time.monotonic() + 120
        while text.encode() not in shown or termios.tcgetattr(terminal)[3] & termios.ICANON:
            assert time.monotonic() < deadline, shown
            shown += os.read(terminal, 4096) if select.select([terminal], [], [], 0.02)[0] else b""

    try:
        for prompt, key in [("1 of 4", "n"), ("2 of 4", "u"), ("1 of 4", "y"), ("2 of 4", "n")]:
            wait_for(prompt)
            os.write(terminal, key.encode())
        wait_for("3 of 4")
    finally:
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
        os.close(terminal)
    assert answers(files[-1]) == [(["aspirin"], ["water"], set())]
