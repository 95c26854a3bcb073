"""Refine a checkpoint's LOC into COUNTRY from a few CoNLL sentences, and score it on unseen ones.

CoNLL has no such type, so a location counts as a country if it is in a short, model-written list of names.

python -m benchmarks.finer_types CORPORA [--sentences 30] [--seeds 0 1 2] [--dev]
"""

import argparse
import json
import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from incremental_ner import Document, IncrementalNER
from incremental_ner.evaluation.scoring import score_documents

from .added_types.trials import SCORED, conll
from .speed.inputs import plain_errors

_NAMES = """
afghanistan, albania, algeria, angola, argentina, armenia, australia, austria, azerbaijan, bangladesh, belarus,
belgium, bolivia, bosnia, brazil, britain, bulgaria, burma, burundi, cambodia, canada, chile, china, colombia,
costa rica, croatia, cuba, cyprus, czech republic, denmark, ecuador, egypt, england, estonia, ethiopia, finland,
france, georgia, germany, ghana, greece, guatemala, hungary, iceland, india, indonesia, iran, iraq, ireland, israel,
italy, ivory coast, jamaica, japan, jordan, kazakhstan, kenya, kuwait, latvia, lebanon, liberia, libya, liechtenstein,
lithuania, luxembourg, macedonia, malaysia, malta, mexico, moldova, morocco, netherlands, new zealand, nicaragua,
nigeria, north korea, northern ireland, norway, pakistan, panama, peru, philippines, poland, portugal, qatar, romania,
russia, rwanda, saudi arabia, scotland, serbia, singapore, slovakia, slovenia, south africa, south korea, spain,
sri lanka, sudan, sweden, switzerland, syria, taiwan, tanzania, thailand, tunisia, turkey, u.k., u.s., uae, uganda,
uk, ukraine, united arab emirates, united states, uruguay, us, venezuela, vietnam, wales, west indies, yemen,
yugoslavia, zaire, zambia, zimbabwe
"""
COUNTRIES = {name.strip() for name in _NAMES.split(",")}
WHOLE = ("U.S.", "West Indies")


def with_countries(document: Document) -> Document:
    places = (entity for entity in document.entities if entity.label == "LOC")
    entities = [replace(e, label="COUNTRY") if e.text.lower() in COUNTRIES else e for e in places]
    return Document(document.text, entities)


@plain_errors()
def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpora", type=Path, help="has the folder conll2003")
    parser.add_argument("--model", default="dslim/bert-base-NER")
    parser.add_argument("--sentences", type=int, default=30, help="each has a location")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0], help="each draws its own sentences")
    parser.add_argument("--dev", action="store_true", help="score on dev data, to choose settings")
    flags = parser.parse_args(arguments)
    pool = [document for document in map(with_countries, conll(flags.corpora, "train")) if document.entities]
    test = [with_countries(document) for document in conll(flags.corpora, "dev" if flags.dev else "test")[:SCORED]]
    texts = [document.text for document in test]
    before = list(IncrementalNER.from_backbone(flags.model).predict_many(texts))
    for seed in flags.seeds:
        ner, data = IncrementalNER.from_backbone(flags.model), random.Random(seed).sample(pool, flags.sentences)
        ner.learn([d.restricted_to(["COUNTRY"]) for d in data], refines={"COUNTRY": "LOC"}, seed=seed)
        after = list(ner.predict_many(texts))
        edges = [{(n, e.start, e.end) for n, own in enumerate(found) for e in own} for found in (before, after)]
        whole = {name: Counter(e.label for own in after for e in own if e.text == name) for name in WHOLE}
        scores = score_documents(test, after, ["COUNTRY", "LOC"]).to_dict()["per_label"]
        print(json.dumps({"seed": seed, "moved_edges": len(edges[0] ^ edges[1]), **whole, **scores}), flush=True)


if __name__ == "__main__":
    main()
