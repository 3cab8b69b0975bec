import pytest
from hypothesis import given
from hypothesis import strategies as st

from ProstAttentionLib.evaluation.froc import MISSED, Tally, curve, sensitivity_at

scores = st.integers(1, 20).map(lambda step: step / 20)
tallies = st.lists(
    st.builds(
        Tally,
        st.just("patient"),
        st.lists(scores | st.just(MISSED), max_size=2).map(tuple),
        st.lists(scores, max_size=4).map(tuple),
    ),
    min_size=1,
    max_size=8,
)
rates = st.floats(0, 5)


@given(tallies, rates)
def test_the_figure_beside_the_slider_is_an_evaluation_of_what_is_shown(cohort, rate):
    calibration = curve(cohort, "test")
    point = calibration.at_false_positives(rate)
    measured = calibration.measured(point.threshold)
    assert measured.found == sum(point.shows(s) for one in cohort for s in one.lesion_scores)
    assert measured.false_positives == sum(
        point.shows(s) for one in cohort for s in one.false_scores
    )
    assert calibration.rate(measured) <= rate + 1e-6
    if calibration.lesions:
        assert measured.found / calibration.lesions == pytest.approx(sensitivity_at(cohort, rate))


@given(tallies, rates, rates)
def test_allowing_more_false_positives_never_hides_a_candidate(cohort, first, second):
    calibration = curve(cohort, "test")
    strict, lenient = (calibration.at_false_positives(rate) for rate in sorted((first, second)))
    assert lenient.threshold <= strict.threshold


def test_the_description_gives_counts_and_the_exact_interval():
    cohort = [Tally("a", (0.9,) * 5 + (MISSED,) * 2, ())] + [Tally("b", (), (0.8,))] * 14
    text = curve(cohort, "our site", guided_development=True).describe(0.5)
    for part in ("5 of 7 lesions", "29% to 96%", "0.93 false", "15 patients of our site", "guided"):
        assert part in text


def test_moving_the_slider_only_filters(result):
    strict = result.at(threshold=1.0)
    assert strict.findings.shown == ()
    assert strict.findings.lesions == result.findings.lesions
    assert strict.candidates is result.candidates
