from hypothesis import given
from hypothesis import strategies as st

from typolith.qoa.study import pareto_front


@given(st.lists(st.tuples(*[st.integers(0, 4)] * 3), min_size=1, max_size=12))
def test_the_front_holds_a_match_for_every_point_and_beats_none_of_its_own(points):
    front = {point for point, on_it in zip(points, pareto_front(points), strict=True) if on_it}
    for point in points:
        as_good = {best for best in front if all(a <= b for a, b in zip(best, point, strict=True))}
        assert as_good == {point} if point in front else as_good
