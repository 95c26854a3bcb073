"""A batch's grammar in tensors, held to the grammar of one output, and what decoding copies to the host."""

import copy
import random
from itertools import product

import pytest
import torch
from torch.overrides import TorchFunctionMode

from benchmarks.speed.fixed_outputs import with_gold_outputs
from incremental_ner import Document, Entity, Window
from incremental_ner.methods.generative.decoding.writing import Dropping, Writing
from tests.methods.outputs import answer_to, grammar_of
from tests.tiny import start

pytestmark = pytest.mark.generators
_WAITING = {"tolist", "item", "cpu", "nonzero", "__bool__", "__int__", "__float__", "__index__", "masked_select"}


class Copies(TorchFunctionMode):
    """Counts the calls for which a host has to wait for an accelerator."""

    count = 0

    def __torch_function__(self, func, types, args=(), kwargs=None):
        name = getattr(func, "__name__", "")
        index = args[1] if name in ("__getitem__", "__setitem__") else ()
        masks = [i for i in (index if isinstance(index, tuple) else [index]) if getattr(i, "dtype", 0) == torch.bool]
        self.count += name in _WAITING or bool(masks)
        return func(*args, **(kwargs or {}))


def window_of(words):
    return Window(0, tuple((n, n + 1) for n in range(len(words))), tuple(words), range(len(words)))


def walk(method, windows, seed):
    """Random outputs that seldom end, with rows dropped on the way. Yields what each grammar allowed at each place."""
    masks, generator = method.masks(windows), torch.Generator().manual_seed(seed)
    writing = Writing(masks, distributions=True)
    for step in range(10_000):
        scores = 3 * torch.randn(masks.symbols.shape, generator=generator)
        scores[:, masks.end] -= 6
        writing.write(scores)
        if writing.ended.all():
            break
        if step % 5 == 0:
            writing.drop(Dropping.of(writing.ended.flatten().tolist(), "cpu"))
    for window, output in zip(windows, writing.outputs(), strict=True):
        grammar = grammar_of(method, window)
        for symbol, distribution in zip(output.symbols, output.distributions, strict=True):
            yield set(distribution), set(grammar.allowed())
            grammar.advance(symbol)
        assert grammar.allowed() == []
        positions = [n for _, own in answer_to(method, window, output).spans for n in own]
        assert positions == list(range(len(output.symbols) - len(method.encode(window, []).labels)))


@pytest.mark.parametrize("labels", [["city"], ["city", "person"]])
def test_a_pointers_masks_allow_just_what_its_grammar_does(bart, labels):
    first, draw = start("pointer", bart).extended(labels), random.Random(0)
    for seed, (order, ordered, kind) in enumerate(product(["SET", "STE", "TSE"], [False, True], range(3))):
        method = copy.copy(first)
        settings = {"triplet_order": order, "left_to_right": ordered}
        method.model.config.update({**settings, "disjoint_entities": kind == 0, "joins_fragments": kind == 2})
        windows = [window_of([(9,) * draw.randint(1, 2) for _ in range(draw.randint(0, 5))]) for _ in range(150)]
        pairs = list(walk(method, windows, seed))
        assert len(pairs) > 3 * len(windows) and all(ours == theirs for ours, theirs in pairs)


@pytest.mark.parametrize(("type_first", "nested", "bracketed"), list(product([False, True], repeat=3)))
def test_a_prefixs_masks_allow_what_its_grammar_does(t5, type_first, nested, bracketed):
    method, draw = start("prefix", t5, type_first=type_first).extended(["city", "person"]), random.Random(0)
    method.nested = nested
    pieces = ["Ida", "Oslo", "we", "Zyx", *([": city) (", ")", ": city]", "(", "[", ":"] if bracketed else [])]
    texts = [" ".join(draw.choices(pieces, k=draw.randint(1, 7))) for _ in range(300)]
    pairs = list(walk(method, [*method.reader.windows(texts), window_of([])], seed=0))
    assert len(pairs) > 8 * len(texts) and all(ours <= theirs for ours, theirs in pairs)
    assert sum(ours != theirs for ours, theirs in pairs) <= (len(pairs) // 100 if nested and bracketed else 0)


@pytest.mark.parametrize(("name", "backbone"), [("pointer", "bart"), ("prefix", "t5"), ("prefix", "bart")])
def test_copies_to_the_host_grow_by_one_in_eight_symbols_at_most(name, backbone, request):
    method, text = start(name, request.getfixturevalue(backbone)).extended(["city"]), "Oslo " * 24
    method.model.eval()
    counts = []
    for entities in (0, 5, 24):
        document = Document(text, [Entity(5 * n, 5 * n + 4, "city") for n in range(entities)])
        scripted, windows = with_gold_outputs(method, [document, Document("we")]), method.reader.windows([text, "we"])
        with Copies() as copies:
            answers = scripted._answers(windows)
        assert len(answers[0].spans) == entities and not answers[0].decoded.distributions
        counts.append((len(answers[0].decoded.symbols), copies.count))
    (_, fixed), *longer = counts
    assert fixed <= 6 and all(0 < count - fixed <= length // 8 for length, count in longer)
