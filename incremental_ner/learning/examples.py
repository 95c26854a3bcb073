"""A step's documents as training examples: where the teacher runs, once."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

from accelerate.state import PartialState

from incremental_ner.core import DataError, Document, Entity, SettingsError
from incremental_ner.inference import map_batches, predict_windows
from incremental_ner.methods.base import IGNORE, Method, Target
from incremental_ner.text import Distribution, Span, Window

from .arguments import IncrementalTrainingArguments
from .augment.lists import LIST_TOKENS, SEPARATORS, list_copies
from .augment.made_up import MadeUp, made_up_documents, vocabulary_names
from .augment.negatives import negative_copies
from .plan import nothing_to_learn
from .pseudo_labels import confidence_thresholds, fill_in, prune
from .scarce_types import mentioning, scarce_types
from .sure_copies import sure_copies


@dataclass(frozen=True)
class Example:
    """A target, and the teacher's distributions by position."""

    target: Target
    soft_labels: Mapping[int, Distribution]
    rehearsed: bool = False


@dataclass(frozen=True)
class DataReport:
    """What went into a step's targets, by type. It holds no text."""

    gold_entities: dict[str, int]
    lost_entities: dict[str, int]
    teacher_entities: dict[str, int]
    pseudo_entities: dict[str, int]
    thresholds: dict[str, float]
    rehearsed_texts: int = 0
    made_up_texts: int = 0


def make_examples(
    documents: Sequence[Document],
    *,
    student: Method,
    teacher: Method | None,
    arguments: IncrementalTrainingArguments,
    rehearsal: Sequence[str] = (),
    processes: PartialState | None = None,
) -> tuple[list[Example], DataReport]:
    """Encode the documents, with the teacher's entities where the annotation leaves its types unknown.

    The `rehearsal` texts are annotated for nothing, so only the teacher speaks of them.
    """
    if unknown := sorted({e.label for d in documents for e in d.entities} - set(student.labels)):
        raise DataError(f"The training data has the types {unknown}, but the model has only {list(student.labels)}.")
    windows = student.windows([document.text for document in documents])
    if not windows:
        raise DataError("The training data has no text.")
    new_labels = student.labels[len(teacher.labels) :] if teacher else student.labels
    annotated = [new_labels if d.annotated_labels is None else d.annotated_labels for d in documents]
    gold = _gold_spans(documents, windows, fragments=student.can_join)
    if any(span.fragments for spans in gold for span in spans):
        student.allow_fragments()
    copies = negative_copies(windows, gold, share=arguments.negative_copies, seed=arguments.seed)
    windows, gold = [*windows, *copies], [*gold, *({} for _ in copies)]
    whole = ([entity for entity in document.entities if not entity.fragments] for document in documents)
    overlapping = any(a.end > b.start for entities in whole for a, b in pairwise(entities))
    student.nested = student.can_nest and (student.nested or overlapping or (teacher is not None and teacher.nested))

    teaching = teacher is not None and (arguments.label_augmentation or bool(arguments.distillation))
    if rehearsal and not teaching:
        raise SettingsError("Rehearsal needs a teacher: an earlier step, and label_augmentation or distillation.")
    made_up: list[MadeUp] = []
    if teaching and arguments.made_up_rehearsal:
        names = vocabulary_names(student.tokenizer)
        made_up = made_up_documents(documents, names, share=arguments.made_up_rehearsal, seed=arguments.seed)
    own, unannotated = len(windows), [*(copy.document for copy in made_up), *map(Document, rehearsal)]
    rehearsed = student.windows([document.text for document in unannotated])
    known_in: list[Collection[str]] = [*(annotated[window.document] for window in windows), *(() for _ in rehearsed)]
    windows, gold = [*windows, *rehearsed], [*gold, *_gold_spans(unannotated, rehearsed, fragments=student.can_join)]

    batch_size = arguments.per_device_eval_batch_size
    progress = None if arguments.disable_tqdm or arguments.process_index else "Finding the old types"
    predicted: list[list[Span]] = [[] for _ in windows]
    if teacher is not None and arguments.label_augmentation:
        predicted = predict_windows(teacher, windows, batch_size=batch_size, processes=processes, progress=progress)
    thresholds = {}
    if arguments.confidence_filtering:
        thresholds = confidence_thresholds(
            chain(*predicted), deltas=arguments.deltas, default=arguments.confidence_threshold
        )
    targets: list[Target] = []
    for window, spans, found, known in zip(windows, gold, predicted, known_in, strict=True):
        pseudo = fill_in(prune(found, thresholds), list(spans), annotated=known, nested=student.nested)
        if teacher is not None and teaching:
            old = [label for label in teacher.labels if label not in known]
            # In its own documents and their copies, a step takes a new type for absent wherever it is not marked.
            copied = len(targets) >= own and window.document < len(made_up)
            complete = {*known, *new_labels} if len(targets) < own or copied else ()
            inserted = made_up[window.document].inserted_in(window) if copied else ()
            target = student.encode_partial(
                window, list(spans), pseudo, annotated=complete, taught=old, inserted=inserted
            )
            unfiltered = fill_in(found, list(spans), annotated=known, nested=student.nested) if thresholds else ()
            # A method that has cut made-up names out of the window has moved the words that the spans count.
            if target.window == window and (doubted := [span for span in unfiltered if span not in pseudo]):
                target = student.leave_open(target, doubted, constrained=arguments.constrained_loss)
            targets.append(target)
        else:
            targets.append(student.encode(window, list(spans), pseudo))
    targets[own:] = [target for target in targets[own:] if any(label != IGNORE for label in target.labels)]
    invented = [target for target in targets[own:] if target.window.document < len(made_up)]
    real = targets[own + len(invented) :]
    if teacher is not None and student.lists_types:
        invented = mentioning(invented, scarce_types([*targets[:own], *real], teacher.labels))
    targets[own:] = [*invented, *real]
    pseudo_entities = _by_label([span for target in targets for span, _ in target.pseudo])
    if student.lists_types:
        targets += sure_copies(real, student)
    rehearsing = range(own, len(targets))
    lists = list_copies(
        windows[:own],
        [[*target.gold, *(span for span, _ in target.pseudo)] for target in targets[:own]],
        share=arguments.list_copies,
        separators=[student.words.ids(separator) for separator in SEPARATORS],
        budget=min(student.longest_window, LIST_TOKENS),
        seed=arguments.seed,
    )
    targets += [student.encode(window, spans) for window, spans in list(lists)]

    soft: list[dict[int, Distribution]] = [{} for _ in targets]
    if teacher is not None and arguments.distillation:
        teacher.model.eval()
        soft = map_batches(
            teacher.soft_labels,
            targets,
            length=lambda t: len(t.input_ids),
            batch_size=batch_size,
            processes=processes,
            progress=progress,
        )
    taught = {
        (target.window.document, entity)
        for target, spans in zip(targets[:own], gold, strict=False)
        for span, entity in spans.items()
        if span not in target.lost
    }
    entities = [(number, entity) for number, document in enumerate(documents) for entity in document.entities]
    report = DataReport(
        gold_entities=_by_label([entity for _, entity in entities]),
        lost_entities=_by_label([entity for number, entity in entities if (number, entity) not in taught]),
        teacher_entities=_by_label(list(chain(*predicted))),
        pseudo_entities=pseudo_entities,
        thresholds=thresholds,
        rehearsed_texts=len(rehearsal),
        made_up_texts=len(made_up),
    )
    if entities and report.lost_entities == report.gold_entities:
        raise nothing_to_learn(documents)
    return [Example(target, soft[n], n in rehearsing) for n, target in enumerate(targets)], report


def _gold_spans(
    documents: Sequence[Document], windows: Sequence[Window], *, fragments: bool
) -> list[dict[Span, Entity]]:
    found = []
    for window in windows:
        entities = documents[window.document].entities
        first = bisect_left(entities, window.offsets[0][0], key=lambda entity: entity.start)
        stop = bisect_left(entities, window.offsets[-1][1], key=lambda entity: entity.start)
        usable = [entity for entity in entities[first:stop] if fragments or not entity.fragments]
        found.append({span: entity for entity in usable if (span := window.span_of(entity))})
    return found


def _by_label(items: Sequence[Span | Entity]) -> dict[str, int]:
    return dict(sorted(Counter(item.label for item in items).items()))
