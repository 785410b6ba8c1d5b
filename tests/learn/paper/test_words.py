import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_selection import chi2

from typolith.learn.paper.words import bag_of_words, chi_square, dictionary


def test_the_dictionary_drops_terms_rare_in_every_class_or_found_in_all():
    names = ["basic door"] * 7 + ["basic door oak"] * 2 + ["basic door odd"] + ["basic wall wall"] * 10
    texts, targets = pd.DataFrame({"name": names}), np.repeat([0, 1], 10)
    assert dictionary(texts, targets, 200) == ["wall", "door", "oak"]
    assert dictionary(texts, targets, 1) == ["wall"]


def test_fields_make_one_document_without_keys_or_numbers():
    texts = pd.DataFrame({"name": ["Tür-12", None], "properties": ["Steel=TÜR\nWidth=12", "x=steel"]})
    assert bag_of_words(texts, ["tür", "steel", "12", "absent"]).tolist() == [[2, 0, 0, 0], [0, 1, 0, 0]]


def test_texts_without_words_give_an_empty_dictionary():
    assert dictionary(pd.DataFrame({"name": ["", "12"]}), np.array([0, 1]), 5) == []


@given(st.integers(0, 1000))
def test_chi_square_agrees_with_scikit_learn(seed):
    counts, targets = np.random.default_rng(seed).integers(1, 5, (12, 4)), np.repeat([0, 1, 2], [6, 4, 2])
    observed = np.array([counts[targets == target].sum(axis=0) for target in range(3)])
    assert chi_square(observed, np.bincount(targets)) == pytest.approx(chi2(counts, targets)[0])
