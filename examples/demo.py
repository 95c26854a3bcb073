"""Learn three types in three steps, each from its own sentences, and show that the old ones survive."""

from incremental_ner import IncrementalNER
from incremental_ner.experiment.protocols.corpus import demo_corpus
from incremental_ner.experiment.protocols.splits import make_steps
from incremental_ner.experiment.table import format_steps

BACKBONE = "google-bert/bert-base-cased"
SENTENCE = "Ida took ibuprofen on the night train to Bergen."


def main(backbone: str = BACKBONE) -> None:
    ner = IncrementalNER.from_backbone(backbone)
    scores = []
    for number, step in enumerate(make_steps(demo_corpus(), "split-all", order="person,city,drug"), start=1):
        print(f"\nStep {number}: {len(step.train)} new sentences, labelled for {step.labels[0]} only", flush=True)
        ner.learn(step.train)
        scores.append(ner.evaluate(step.test).to_dict())
        tagged = SENTENCE
        for entity in reversed(ner.predict(SENTENCE)):
            tagged = f"{tagged[: entity.start]}[{entity.text}: {entity.label}]{tagged[entity.end :]}"
        print(f"  {tagged}", flush=True)
    print(f"\n{format_steps(scores)}")
    print(f"\n{backbone} on the demo corpus, which is synthetic and model-labelled. Real text is harder.")


if __name__ == "__main__":
    main()
