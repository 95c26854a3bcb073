import random
from itertools import pairwise, product
from math import prod

import numpy as np
import pytest

from incremental_ner.core import SettingsError
from incremental_ner.methods.tagger import paths
from incremental_ner.methods.tagger.tags import TagSet
from tests.tiny import start

BEGINNINGS = {2: 1, 4: 3}


def best_path(words, beginnings):
    return paths.best_path(np.array(words), beginnings).tolist()


def test_a_name_that_is_split_between_two_types_becomes_one():
    world, cup = [0.1, 0.6, 0.0, 0.3, 0.0], [0.0, 0.0, 0.4, 0.0, 0.6]
    assert best_path([world, cup], {}) == [1, 4]
    assert best_path([world, cup], BEGINNINGS) == [1, 2]  # 0.24 against 0.18.


@pytest.mark.parametrize("beginnings", [BEGINNINGS, {4: 3}])
@pytest.mark.parametrize("seed", range(20))
def test_the_path_is_the_likeliest_of_all_well_formed_ones(seed, beginnings):
    chance = random.Random(seed)
    words = [[chance.random() ** 3 for _ in range(5)] for _ in range(chance.randint(1, 5))]
    banned = {(before, row) for row in beginnings for before in range(5) if before not in (row - 1, row)}
    allowed = [path for path in product(range(5), repeat=len(words)) if not banned & set(pairwise([0, *path]))]
    likeliest = max(allowed, key=lambda path: prod(word[row] for word, row in zip(words, path, strict=True)))
    assert best_path(words, beginnings) == list(likeliest)


def test_a_window_with_no_possible_path_still_gets_a_well_formed_one():
    assert best_path([[0.0, 0.0, 1.0], [0.0, 0.0, 1.0]], {2: 1}) == [1, 2]


def test_only_types_with_one_b_and_one_i_row_are_constrained():
    tags = TagSet(["O", "I-a", "B-b", "I-b", "E-b", "B-c", "I-c", "B-d", "I-d"])
    assert tags.beginnings(["a", "b", "c"]) == {6: 5}


@pytest.mark.parametrize(
    ("backbone", "decoding", "expected"),
    [("bert", "auto", 1), ("bert", "words", 2), ("classifier", "auto", 2), ("classifier", "path", 1)],
)
def test_a_continued_checkpoint_reads_word_by_word_unless_asked(backbone, decoding, expected, request):
    method = start("tagger", request.getfixturevalue(backbone), decoding=decoding).extended(["event", "club"])
    row = method.codec.tags.names.index
    words = [[0.0] * len(method.codec.tags.names) for _ in range(2)]
    words[0][row("B-event")], words[0][row("B-club")] = 0.7, 0.3
    words[1][row("I-event")], words[1][row("I-club")] = 0.4, 0.6
    assert len(method.codec.spans(method.reader.windows(["World Cup"])[0], np.array(words))) == expected


def test_an_unknown_decoding_is_refused(bert):
    with pytest.raises(SettingsError, match="Choose auto, path or words"):
        start("tagger", bert, decoding="beam")
