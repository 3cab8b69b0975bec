from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ProstAttentionLib.evaluation.detector.froc import MISSED, Tally, curve, sensitivity_at
from ProstAttentionLib.model.operating_point import UNCALIBRATED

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
    cohort = [Tally("a", (0.9,) * 5 + (MISSED,) * 2, ())]
    cohort += [Tally(str(patient), (), (0.8,)) for patient in range(14)]
    text = curve(cohort, "our site", guided_development=True).describe(0.5)
    for part in ("5 of 7 lesions", "29% to 96%", "0.93 false", "15 patients of our site", "guided"):
        assert part in text


def test_a_patients_exams_are_counted_as_exams():
    cohort = [Tally("a", (0.9,), (0.8,)), Tally("a", (), (0.7,)), Tally("b", (), (0.6, 0.4))]
    calibration = curve(cohort, "our site")
    assert "1.00 false positives per exam, in 3 exams of 2 patients" in calibration.describe(0.5)
    assert calibration.at_false_positives(1).threshold == pytest.approx(0.5)
    stored_earlier = replace(calibration, patients=3, exams=None)
    assert stored_earlier.at_false_positives(1) == calibration.at_false_positives(1)
    assert "per exam, in 3 exams of our site" in stored_earlier.describe(0.5)


@given(tallies, rates)
def test_refused_exams_lose_their_lesions_and_do_not_loosen_the_slider(cohort, rate):
    refused = [Tally("other", (MISSED,), (), refused=True)] * 5
    alone, together = curve(cohort, ""), curve(cohort + refused, "")
    assert together.at_false_positives(rate) == alone.at_false_positives(rate)
    assert together.lesions == alone.lesions + 5
    found = alone.measured(alone.at_false_positives(rate).threshold).found
    assert sensitivity_at(cohort + refused, rate) == pytest.approx(found / together.lesions)
    assert "5 more exams gave no result" in together.describe(0.5)


def test_a_model_without_a_curve_states_no_counts():
    assert UNCALIBRATED.describe(0).startswith("The model has not been calibrated")


def test_moving_the_slider_only_filters(result):
    strict = result.at(threshold=1.0)
    assert strict.findings.shown == ()
    assert strict.findings.lesions == result.findings.lesions
    assert strict.candidates is result.candidates
