"""A step's documents as training examples: where the teacher runs, once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from incremental_ner.core import DataError, Document, SettingsError
from incremental_ner.inference import map_batches, predict_windows
from incremental_ner.methods.base import Method
from incremental_ner.methods.capabilities import Augmenting, Encoding, Generating, PartlyLabelled, is_nested
from incremental_ner.methods.targets import IGNORE, Sample, Target
from incremental_ner.text import Distribution, Span

from .arguments import IncrementalTrainingArguments
from .augment.copies import list_copies, negative_copies
from .augment.made_up import made_up_samples
from .plan import nothing_to_learn
from .samples import allow_overlaps, by_label, lost_entities, samples_of
from .teacher import confidence_thresholds, pseudo_labelled


@dataclass(frozen=True)
class Example:
    """A target, and the teacher's distributions by position."""

    target: Target
    soft_labels: Mapping[int, Distribution]
    rehearsed: bool = False
    background: bool = False


@dataclass(frozen=True)
class DataReport:
    """What went into a step's targets, by type. It holds no text."""

    gold_entities: dict[str, int]
    lost_entities: dict[str, int]
    teacher_entities: dict[str, int]
    pseudo_entities: dict[str, int]
    thresholds: dict[str, float]
    rehearsed_texts: int
    made_up_texts: int
    background_texts: int


def make_examples(
    documents: Sequence[Document],
    student: Method,
    teacher: Method | None,
    arguments: IncrementalTrainingArguments,
    rehearsal: Sequence[str] = (),
    background: Sequence[str] = (),
) -> tuple[list[Example], DataReport]:
    """Encode the documents, with the teacher's entities where the annotation leaves its types unknown.

    The `rehearsal` texts are annotated for nothing, so only the teacher speaks of them. The `background` is
    encoded as if it had none of the new types, for `negatives_among` to choose from.
    """
    if unknown := sorted({e.label for d in documents for e in d.entities} - set(student.labels)):
        raise DataError(f"The training data has the types {unknown}, but the model has only {list(student.labels)}.")
    teacher_labels, seed = teacher.labels if teacher else (), arguments.seed
    teaching = teacher if arguments.has_teacher else None
    if rehearsal and not teaching:
        raise SettingsError("Rehearsal needs a teacher: an earlier step, and label_augmentation or distillation.")
    annotated = student.labels[len(teacher_labels) if teaching else 0 :]
    if not (data := samples_of(documents, student, annotated)):
        raise DataError("The training data has no text.")
    allow_overlaps(student, teacher, documents, data)
    samples = [*data, *negative_copies(data, share=arguments.negative_copies, seed=seed)]
    samples += [replace(s, origin="background") for s in samples_of([*map(Document, background)], student, annotated)]

    progress = None if arguments.disable_tqdm or arguments.process_index else "Finding the old types"
    size, processes = arguments.per_device_eval_batch_size, arguments.distributed_state
    batching: dict[str, Any] = {"batch_size": size, "processes": processes, "progress": progress}
    found, thresholds, made_up = list[Span](), dict[str, float](), list[Sample]()
    if teaching:
        made_up += made_up_samples(documents, student, annotated, share=arguments.made_up_rehearsal, seed=seed)
        unlabelled = samples_of([Document(text) for text in rehearsal], student, annotated=())
        samples += [*made_up, *(replace(sample, origin="rehearsal") for sample in unlabelled)]
        predicted: list[list[Span]] = [[] for _ in samples]
        if arguments.label_augmentation:
            predicted = predict_windows(teaching, [sample.window for sample in samples], **batching)
        found += chain(*predicted)
        if arguments.confidence_filtering:
            thresholds = confidence_thresholds(found, deltas=arguments.deltas, default=arguments.confidence_threshold)
        nested = is_nested(student)
        samples = list(pseudo_labelled(samples, predicted, teacher_labels, thresholds, nested))
        samples = student.augmented(samples) if isinstance(student, Augmenting) else samples
    samples += list_copies(samples, student, share=arguments.list_copies, seed=seed)

    pairs = [(sample, _encode(sample, student, constrained=arguments.constrained_loss)) for sample in samples]
    pairs = [(s, target) for s, target in pairs if not s.rehearsed or any(label != IGNORE for label in target.labels)]
    soft: list[dict[int, Distribution]] = [{} for _ in pairs]
    if isinstance(teaching, Encoding) and arguments.distillation:
        teaching.model.eval()
        soft = map_batches(teaching.soft_labels, [t for _, t in pairs], length=lambda t: len(t.input_ids), **batching)

    learned = ((s.window, span) for s, target in pairs[: len(data)] for span in s.gold if span not in target.lost)
    report = DataReport(
        gold_entities=by_label(entity for document in documents for entity in document.entities),
        lost_entities=by_label(lost_entities(documents, learned)),
        teacher_entities=by_label(found),
        pseudo_entities=by_label(span for s, target in pairs if s.origin != "excerpt" for span, _ in target.pseudo),
        thresholds=thresholds,
        rehearsed_texts=len(rehearsal),
        made_up_texts=len({sample.window.document for sample in made_up}),
        background_texts=len(background),
    )
    if report.gold_entities and report.lost_entities == report.gold_entities:
        raise nothing_to_learn(documents)
    every = zip(pairs, soft, strict=True)
    return [Example(target, own, s.rehearsed, s.origin == "background") for (s, target), own in every], report


def _encode(sample: Sample, student: Method, *, constrained: bool) -> Target:
    if isinstance(student, PartlyLabelled):
        target = student.encode_partial(sample)
    else:
        assert isinstance(student, Encoding)
        target = student.encode(sample.window, sample.gold, sample.pseudo)
        target = target if sample.knows_all(student.labels) else target.only_pseudo()
    # A method that has cut made-up names out of the window has moved the words that the spans count.
    if sample.pruned and isinstance(student, Generating) and target.window == sample.window:
        return student.leave_open(target, sample.pruned, constrained=constrained)
    return target
