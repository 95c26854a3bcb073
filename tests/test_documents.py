import pytest

from incremental_ner import Document, Entity, IncrementalNERError


def test_entities_are_trimmed_quoted_sorted_and_kept_once():
    document = Document("Ida took it", [Entity(8.0, 11.0, "drug"), Entity(0, 4, "person"), Entity(0, 3, "person")])
    assert document.entities == (Entity(0, 3, "person", "Ida"), Entity(9, 11, "drug", "it"))


@pytest.mark.parametrize(
    ("entity", "cause"),
    [
        (Entity(4, 2, "x"), "reversed"),
        (Entity(2, 2, "x"), "empty"),
        (Entity(-1, 2, "x"), "negative"),
        (Entity(4, 40, "x"), "past the text's 8 characters"),
        (Entity(0, 3, "x", "Eva"), "quotes 'Eva', but the text there is 'Ida'"),
        (Entity(3, 4, "x"), "white space"),
        (Entity(0, 3, ""), "label"),
        (Entity(0.5, 3, "x"), "whole numbers"),
        (Entity("0", 3, "x"), "whole numbers"),
        (Entity(0, 8, "x", fragments=((0, 3), (4, 6))), "fragment"),
        ((0, 3, "x"), "not an Entity"),
    ],
)
def test_a_bad_entity_is_refused_with_its_cause(entity, cause):
    with pytest.raises(IncrementalNERError, match=cause):
        Document("Ida took", [entity])
