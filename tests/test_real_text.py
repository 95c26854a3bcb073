"""Long, nested and discontinuous text, learned and then found by a step that was saved and opened again."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from incremental_ner import Document, Entity, IncrementalNER, PointerBartForEntityTriplets
from incremental_ner.inference import predict_texts
from incremental_ner.learning.augment.copies import list_copies
from incremental_ner.methods.capabilities import Joining, Nesting
from incremental_ner.methods.reader import WindowLimits
from incremental_ner.methods.targets import Sample
from incremental_ner.text import Span
from incremental_ner.text.words import on_word_boundaries
from tests.tiny import FILLERS, NAMES, QUICK, labelled, start, toy_documents


def phrases(count, seed):
    """A team is "Ida in Oslo", with a city inside. A dose is the first and last word of "aspirin then insulin"."""
    draw = random.Random(seed)
    for _ in range(count):
        lead = "".join(f"{word} " for word in draw.sample(["we", "saw", "took"], draw.randint(0, 2)))
        person, city, drug, other = map(draw.choice, [*NAMES.values(), NAMES["drug"]])
        first = len(lead)
        if draw.random() < 0.5:
            text = f"{lead}{person} in {city}"
            yield Document(f"{text} left", [Entity(first, len(text), "team"), Entity(len(text) - 4, len(text), "city")])
        else:
            text = f"{lead}{drug} then {other}"
            pieces = ((first, first + len(drug)), (len(text) - len(other), len(text)))
            yield Document(f"{text} left", [Entity(first, len(text), "dose", fragments=pieces)])


def test_pointer_learns_nested_and_discontinuous_entities_and_keeps_them(bart, tmp_path):
    ner = IncrementalNER.from_backbone(bart)
    assert ner.learn(phrases(300, 0), **QUICK)["training"]["lost_entities"] == {}
    verbs = [Document(d.text, [Entity(len(d.text) - 4, len(d.text), "verb")]) for d in phrases(200, 1)]
    ner.learn(verbs, save_to=tmp_path, **QUICK)
    ner = IncrementalNER.from_pretrained(tmp_path)
    assert min(counts.f1 for counts in ner.evaluate(phrases(40, 2)).per_label.values()) > 0.9
    dose = ner.predict("we aspirin  then\ninsulin left")[0]
    assert (dose.start, dose.end, dose.text, dose.fragments) == (3, 24, "aspirin insulin", ((3, 10), (17, 24)))
    inputs = ner._method.tokenizer(" we aspirin then insulin left", return_tensors="pt")
    indices = PointerBartForEntityTriplets.from_pretrained(tmp_path / "step-2").generate(**inputs)
    assert indices[0, 1:7].tolist() == [5, 5, 259 + ner.labels.index("dose"), 0, 7, 7]


def test_prefix_counts_discontinuous_entities_as_lost_and_nested_ones_as_learned(t5):
    documents = list(phrases(9, 0))
    result = IncrementalNER.from_backbone(t5, prefix_hidden_size=8).learn(documents, epochs=1, **QUICK)["training"]
    assert result["lost_entities"] == {"dose": result["gold_entities"]["dose"]} and result["gold_entities"]["city"]


@pytest.mark.trainer
@settings(max_examples=15)
@given(st.text(st.characters(), max_size=12))
def test_overlapping_entities_lie_on_the_words_of_any_text(kind, overlapping, text):
    (entities,) = predict_texts(overlapping, [text])
    assert all(on_word_boundaries(text, entities))
    for entity in entities:
        assert entity.text == " ".join(text[a:b] for a, b in entity.fragments or [(entity.start, entity.end)])


@pytest.fixture(scope="module")
def overlapping(kind):
    """Untrained, so that it writes all that its grammar allows."""
    method = start(kind[0], kind[1], **kind[2]).extended(["person"])
    method.reader.keep_to(WindowLimits(8, 32))
    if isinstance(method, Nesting):
        method.allow_nesting()
    if isinstance(method, Joining):
        method.allow_fragments()
    return method


@pytest.mark.parametrize("separator", [", ", "; ", "\n", "\r\n"])
def test_all_sixty_names_of_a_list_are_found(learned, separator):
    names = NAMES["person"] * 15
    assert [entity.text for entity in learned[0].predict(separator.join(names))] == names


def test_a_text_of_100_000_characters_has_each_name_found_once(learned):
    text = "we saw Ida and then left\n\n" * 3847
    found = learned[0].predict(text)
    assert [(entity.start, entity.text) for entity in found] == [(26 * n + 7, "Ida") for n in range(3847)]


def test_a_name_is_found_once_wherever_a_windows_edge_falls(learned, monkeypatch):
    """The model is replaced by one that reads perfectly, and takes half a name at an edge for a name."""

    def read(windows):
        found = [[n for n, (start, end) in enumerate(window.offsets) if end - start == 4] for window in windows]
        return [[Span(words[0], words[-1], "person")] if words else [] for words in found]

    monkeypatch.setattr(learned[0]._method, "predict", read)
    for before in range(80):
        text = "we " * before + "Lena Hugo Omar" + " we" * (80 - before)
        assert [entity.text for entity in learned[0].predict(text)] == ["Lena Hugo Omar"]


def test_a_step_may_bring_only_more_examples_of_a_known_type(learned):
    ner = IncrementalNER.from_pretrained(learned[1])
    assert [e.text for e in ner.predict("we saw codeine in Oslo with Ida")] == ["Oslo", "Ida"]
    documents = [
        Document(d.text, [Entity(e.start, e.end, "person") for e in d.entities if e.label == "drug"])
        for d in toy_documents(200, seed=6)
    ]
    assert ner.learn(documents, labels=[], **QUICK)["labels"] == ["person"] and ner.labels == ("person", "city")
    assert [e.text for e in ner.predict("we saw codeine in Oslo with Ida")] == ["codeine", "Oslo", "Ida"]


def test_the_only_examples_of_a_type_are_not_held_out(bart):
    for seed in range(3):
        documents = [Document(" ".join(FILLERS), [Entity(0, 2, f"type{n}")]) for n in range(10)]
        assert IncrementalNER.from_backbone(bart).learn(documents, epochs=1, seed=seed, **QUICK)["scores"] is None


@pytest.mark.parametrize(("count", "epochs"), [(50, 18), (1000, 4), (50_000, 1)])
def test_the_epochs_suit_the_amount_of_data(bart, monkeypatch, count, epochs):
    def stop(_, arguments, **__):
        raise InterruptedError(arguments.num_train_epochs)

    monkeypatch.setattr("incremental_ner.learning.trainer.IncrementalSeq2SeqTrainer", stop)
    with pytest.raises(InterruptedError, match=f"^{epochs}$"):
        IncrementalNER.from_backbone(bart).learn(labelled("person", 10) * (count // 10))


def test_made_up_lists_keep_each_mention_with_its_inner_entities(bart):
    method = start("pointer", bart)
    windows = method.reader.windows(["we saw Ida in Oslo then left"] * 20)
    samples = [Sample(window, [Span(2, 4, "team"), Span(4, 4, "city")]) for window in windows]
    copies = [(copy.window, copy.gold) for copy in list_copies(samples, method, share=1, seed=0)]
    for window, found in copies:
        read = [(s.label, method.tokenizer.decode(sum(window.tokens[s.first : s.last + 1], ()))) for s in found]
        count = method.tokenizer.decode(window.token_ids).count("Ida")
        assert read == [("team", " Ida in Oslo"), ("city", " Oslo")] * count and len(window.token_ids) <= 40
    assert {0, 2, 4} <= {len(found) for _, found in copies}


def test_a_model_that_learned_from_sentences_reads_a_paragraph_as_its_sentences(learned):
    sentences = ["Ida saw Omar.", "Omar left.", "Lena saw Ida.", "Ida left."]
    alone = [entity.text for entities in learned[0].predict_many(sentences) for entity in entities]
    assert alone and [entity.text for entity in learned[0].predict(" ".join(sentences))] == alone
