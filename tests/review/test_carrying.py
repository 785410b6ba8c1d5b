from hypothesis import given
from hypothesis import strategies as st

from review_kit import MIXED, rows_of
from typolith.review.carrying import carry_over
from typolith.review.decisions import decide


def carried(earlier, decisions, later):
    """`decisions` gives rows a label, or None for a rejection."""
    standing = {}
    for row, label in decisions.items():
        standing |= decide(earlier, standing, [row], "correct" if label else "reject", label or "")
    found = carry_over(earlier, standing, later)
    return {
        later.key[row]: (each.label or f"not {each.rejected}", each.origin) for row, each in found.items()
    }


def test_a_decision_follows_its_global_id_whatever_the_order_file_or_type():
    later = rows_of("c Wall - W accepted", "a Gate - D review", file=["week 2.ifc"] * 2)
    assert carried(MIXED, {0: "X"}, later) == {"a": ("X", "key")}


def test_a_new_element_takes_the_decision_on_its_type_and_a_known_one_does_not():
    later = rows_of("b Door - D review", "n Door - D review", "m Gate - D review", "w Wall - W review")
    assert carried(MIXED, {0: "X"}, later) == {"n": ("X", "type")}


def test_a_type_whose_labels_disagree_carries_nothing():
    new_door, new_wall = rows_of("n Door - D review"), rows_of("n Wall - W review")
    assert carried(MIXED, {0: "X", 1: "Y"}, new_door) == {}
    assert carried(MIXED, {0: "D", 1: None}, new_door) == {}
    assert carried(MIXED, {2: "X"}, new_wall) == {}
    assert carried(MIXED, {2: "W"}, new_wall) == {"n": ("W", "type")}
    assert carried(MIXED, {0: "X"}, rows_of("n Door - D review", "m Door Y D given")) == {}


def test_elements_without_a_type_share_nothing():
    assert carried(MIXED, {5: "X"}, rows_of("n - - D review")) == {}


def test_a_correction_holds_until_the_author_changes_the_label():
    assert carried(MIXED, {4: "S"}, rows_of("e Slab W S suspect")) == {"e": ("S", "key")}
    assert carried(MIXED, {4: "S"}, rows_of("n Slab W S suspect")) == {"n": ("S", "type")}
    assert carried(MIXED, {4: "S"}, rows_of("e Slab R S given")) == {}


def test_a_rejection_holds_while_the_suggestion_is_the_same():
    later = rows_of("a Door - D accepted", "b Door - W accepted")
    assert carried(MIXED, {0: None, 1: None}, later) == {"a": ("not D", "key")}


def test_a_global_id_in_two_files_follows_its_own_file_or_else_needs_agreement():
    twins = rows_of("a - - D review", "a - - D review", file=["x.ifc", "y.ifc"])
    assert carried(twins, {0: "X", 1: "Y"}, rows_of("a - - D review", file=["y.ifc"])) == {"a": ("Y", "key")}
    assert carried(twins, {0: "X", 1: "Y"}, rows_of("a - - D review", file=["z.ifc"])) == {}


def test_a_label_that_the_later_job_does_not_allow_is_left_behind():
    assert carried(MIXED, {0: "X"}, MIXED.but(allowed=["D", "W"])) == {}


@given(st.lists(st.tuples(st.sampled_from("ab-"), st.sampled_from(["X", "Y", ""])), min_size=1))
def test_a_retraining_keeps_every_decision_even_where_keys_repeat(choices):
    rows = rows_of(*(f"{key} Door - D review" for key, _ in choices))
    labels = {row: label for row, (_, label) in enumerate(choices) if label}
    standing = {row: decide(rows, {}, [row], "correct", label)[row] for row, label in labels.items()}
    assert {row: each.label for row, each in carry_over(rows, standing, rows).items()} == labels
