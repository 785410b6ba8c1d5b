"""The BIM paper's bag of words: all of a row's text as one document, counted over a small dictionary."""

import re

import numpy as np
import pandas as pd
from scipy import sparse

from typolith.learn.features import Floats, Ints

LEAST_SHARE_OF_A_CLASS = 0.2
GREATEST_SHARE_OF_CLASSES = 0.9
_KEY = re.compile(r"^[^=\n]*=", re.MULTILINE)
_WORD = re.compile(r"[^\W\d_]{2,}")


def dictionary(texts: pd.DataFrame, targets: Ints, size: int) -> list[str]:
    """The `size` terms that tell the classes apart best.

    A term must be in a fifth of some class's rows, and in at most nine tenths of the classes.
    Chi-square ranks those that are.
    """
    counts, terms = _count_all(texts)
    _, classes, class_sizes = np.unique(targets, return_inverse=True, return_counts=True)
    members = sparse.csr_array((np.ones(len(classes)), (classes, np.arange(len(classes)))))
    shares = (members @ counts.sign()).toarray() / class_sizes[:, None]
    kept = np.flatnonzero(
        (shares.max(axis=0) >= LEAST_SHARE_OF_A_CLASS)
        & ((shares > 0).mean(axis=0) <= GREATEST_SHARE_OF_CLASSES)
    )
    scores = chi_square((members @ counts[:, kept]).toarray(), class_sizes)
    ranked = sorted(zip(-scores.round(6), terms[kept], strict=True))
    return [term for _, term in ranked[:size]]


def chi_square(observed: Floats, class_sizes: Ints) -> Floats:
    """How far each term's counts, one row per class, are from an even spread over the rows."""
    expected = np.outer(class_sizes / class_sizes.sum(), observed.sum(axis=0))
    return ((observed - expected) ** 2 / expected).sum(axis=0)


def bag_of_words(texts: pd.DataFrame, terms: list[str]) -> Floats:
    """How often each row uses each term. Of a line "key=value", only the value counts.

    >>> texts = pd.DataFrame({"name": ["Door_01 door"], "more": ["Wall=steel"]})
    >>> bag_of_words(texts, ["door", "wall", "steel"])
    array([[2., 0., 1.]], dtype=float32)
    """
    counts, found = _count_all(texts)
    position = found.get_indexer(pd.Index(terms, dtype=object))
    bag = np.zeros((len(texts), len(terms)), np.float32)
    bag[:, position >= 0] = counts[:, position[position >= 0]].toarray()
    return bag


def _count_all(texts: pd.DataFrame) -> tuple[sparse.csr_array, pd.Index]:
    """The count of every term in every row. Each distinct text is read once."""
    cell_text, distinct = pd.factorize(texts.fillna("").to_numpy(object).ravel())
    words = [_WORD.findall(_KEY.sub("", text).casefold()) for text in distinct]
    word_term, terms = pd.factorize(np.array([word for text in words for word in text], object))
    in_row = _counts(np.full(len(texts), texts.shape[1]), cell_text, len(distinct))
    in_text = _counts(np.array([len(text) for text in words], int), word_term, len(terms))
    return in_row @ in_text, pd.Index(terms, dtype=object)


def _counts(lengths: Ints, items: Ints, width: int) -> sparse.csr_array:
    owners = np.repeat(np.arange(len(lengths)), lengths)
    return sparse.csr_array((np.ones(len(items), np.float32), (owners, items)), (len(lengths), width))
