"""A generator's outputs, made by hand."""

from incremental_ner.methods.generative.decoding.writing import NOT_OFFERED, Decoded
from incremental_ner.methods.generative.pointer.codec import PointerCodec


def grammar_of(method, window):
    if method.name == "prefix":
        return method.codec.grammar(window, nested=method.nested)
    return PointerCodec(method.model.config, window).grammar()


def answer_to(method, window, decoded):
    if method.name == "prefix":
        return method.codec.answer(window, decoded, nested=method.nested)
    return PointerCodec(method.model.config, window).answer(decoded)


def decoded_from(distributions, symbols, end=2):
    chances = [own[symbol] for own, symbol in zip(distributions, symbols, strict=True)]
    return Decoded(symbols, chances, [own.get(end, NOT_OFFERED) for own in distributions], distributions)
