"""Users' tables, as spreadsheets rewrite them and as people type them."""

import random
import re
import unicodedata

import pytest

from ProstAttentionLib import InputError
from ProstAttentionLib.cli.arguments import build_parser
from ProstAttentionLib.cohort.discovery import list_cases, read_cohort
from ProstAttentionLib.cohort.patches import read_patches
from ProstAttentionLib.cohort.points import match_points, read_points
from ProstAttentionLib.files.typed_numbers import PSA_IS_A_BOUND, parse_psa
from support.findings import write_findings


@pytest.fixture
def site(tmp_path):
    """Write empty exam folders with a table beside them, and return the cohort's folder."""

    def write(names, table):
        for name in names:
            (tmp_path / "Doe" / name).mkdir(parents=True, exist_ok=True)
        (tmp_path / "Doe.csv").write_text(table, "utf-8")
        return tmp_path / "Doe"

    return write


@pytest.mark.parametrize(
    ("folder", "typed"),
    [
        ("001", "1"),
        ("001", "1.0"),
        ("1", "'001"),
        ("Case-A", "CASE-a\u200b"),
        (unicodedata.normalize("NFD", "Zoë"), "Zoë"),
        ("12", "\N{FULLWIDTH DIGIT ONE}\N{FULLWIDTH DIGIT TWO}"),
    ],
)
def test_a_row_finds_its_exam_in_any_form_of_the_id(site, tmp_path, folder, typed):
    cohort = site([folder, "other"], f"id,case_isup,pos\n{typed},3,1 2 3\n")
    for path in (cohort, cohort.with_suffix(".csv")):
        assert [one.id for one in read_cohort(path) if one.case_isup == 3] == [folder]
    points, notes = match_points(read_points(tmp_path / "Doe.csv"), [folder, "other"])
    assert (list(points), notes) == ([folder], [])


@pytest.mark.parametrize(
    ("folders", "rows", "cause"),
    [
        (["001", "002"], "1\n3", "Line 3 .* (no exam has|no folder has)"),
        (["001", "01"], "1", "Line 2 .* fits several"),
        (["001", "002"], "001\n1", "Line 3 .* repeats"),
    ],
)
def test_a_row_that_fits_no_one_exam_is_named(site, folders, rows, cause):
    cohort = site(folders, f"id\n{rows}")
    for path in (cohort, cohort.with_suffix(".csv")):
        with pytest.raises(InputError, match=cause):
            read_cohort(path)


def test_a_row_of_an_absent_exam_is_left_out_by_name_when_every_exam_has_its_own(site):
    present, absent = read_cohort(site(["1"], "id\n1\n2"))
    assert present.problem is None
    with pytest.raises(InputError, match=r"Line 3 .* no exam has"):
        absent.read_images()


@pytest.mark.parametrize("typed", ["3,0", "3.000e+00", "\N{FULLWIDTH DIGIT THREE}"])
def test_a_grade_is_read_in_any_form_of_the_number(site, typed):
    assert read_cohort(site("a", f"id;isup\na;{typed}"))[0].case_isup == 3


def test_one_patient_has_one_name(site):
    cases = read_cohort(site(["001", "b", "c", "d"], "id,patient\nb,1\nc,Ann\nd,ANN"))
    assert [one.patient for one in cases] == ["001", "001", "Ann", "Ann"]


def test_points_of_other_exams_are_named_by_line(tmp_path):
    (tmp_path / "p.csv").write_text(
        'id,pos\n1,"(1.5, \N{MINUS SIGN}2, 3)"\n7,1 2 3\n8,1 2 3', "utf-8"
    )
    points = read_points(tmp_path / "p.csv")
    matched, (note,) = match_points(points, ["001"])
    assert matched["001"][0].position_lps_mm == (1.5, -2, 3)
    assert "lines 3, 4 of" in note
    for ids, cause in ((["01", "001"], "Line 2 .* several"), (["9"], "lines 2, 3, 4")):
        with pytest.raises(InputError, match=cause):
            match_points(points, ids)


@pytest.mark.parametrize(
    ("heading", "cells", "expected"),
    [
        ("PSA (µg/L)", "10,2", 10.2),
        ("PSA [ug/l]", "10.2", 10.2),
        ("Total PSA, ng/mL", "10.2", 10.2),
        ("psa_ng_ml", "10.2", 10.2),
        ("psa", "10.2 ng/mL", 10.2),
        ("tPSA", "10.2mcg/L", 10.2),
        ("PSA;PSA density;PSA date", "10.2;0.3;2020", 10.2),
        ("psa", "1.200,5 ng/mL", 1200.5),
        ("psa", "1\N{NO-BREAK SPACE}200", 1200),
        ("psa", "1.200", 1.2),
        ("psa", "4 5", "not a number"),
        ("psa", "<0.1", None),
        ("PSA (ng/ml)", "≥ 100", None),
        ("PSA (nmol/L)", "10.2", "in nmol/L"),
        ("PSA;PSA unit", "10.2;ng/dL", "in ng/dL"),
        ("psa", "10.2 ng/L", "in ng/L"),
        ("psa", "1,234", "thousands"),
        ("psa", "4-10", "not a number"),
    ],
)
def test_a_psa_is_read_with_its_unit(site, heading, cells, expected):
    (case,) = read_cohort(site(["a"], f"id;{heading}\na;{cells}"))
    if isinstance(expected, str):
        with pytest.raises(InputError, match=expected):
            parse_psa(case.psa)
    else:
        assert parse_psa(case.psa) == expected


def test_the_psa_option_takes_units_and_bounds(capsys):
    def psa(text):
        return build_parser().parse_args(["demo", "-o", "out", "--psa", text]).psa

    assert (psa("6,5 µg/L"), psa("<0.1")) == (6.5, None)
    assert capsys.readouterr().out.strip() == PSA_IS_A_BOUND
    with pytest.raises(InputError, match="in pmol/L"):
        psa("3 pmol/l")


def test_an_open_quote_swallows_no_rows(site):
    with pytest.raises(InputError, match=r"Line 2 .* quote"):
        read_cohort(site("ab", 'id,psa,remark\na,4,"tall\nb,5,\n'))
    assert len(read_cohort(site("ab", 'id,psa,remark\na,4,"two\nlines"\nb,5,\n'))) == 2


GARBAGE = (
    *("", " ", "Doe", "Doe, Jane", '"Doe', "~Doe", "Doe\0", "Doe" * 200, "../Doe", "4 Doe/L", "/"),
    *("-1", "1e999", "nan", "٣", "²", "1 2 1e999", "3+4", "1.2.3", "#REF!", "=1+1", "\n", "id"),
)
TABLE = (
    "id,patient,study,case_isup,gland_by,PSA (ng/mL),pos,significant,isup,pirads",
    "Doe 1,Doe,Doe/Doe 1,2,expert,4.5,1 2 3,1,2,4",
    "Doe 2,Doe,,0,model,<0.1,4 5 6,0,1,2",
)


def garbled(rng, columns):
    rows = [[line.split(",")[column] for column in columns] for line in TABLE]
    for _ in range(rng.randint(1, 3)):
        row = rng.choice(rows)
        place = rng.randrange(len(row))
        row[place : place + 1] = rng.choice([[], [rng.choice(GARBAGE)], [rng.choice(GARBAGE)]])
    return "\n".join(map(",".join, rows))


def messages_of(read):
    try:
        return list(read())
    except InputError as error:
        return [str(error)]


def problems(cohort):
    for case in list_cases(cohort):
        if case.problem:
            yield case.problem
        try:
            parse_psa(case.psa or "1")
        except InputError as error:
            yield str(error)


def test_any_garbled_table_gives_a_result_or_one_sentence_without_patient_data(site, tmp_path):
    rng, findings = random.Random(0), write_findings(tmp_path / "findings", patients=1)
    names, cohort, table = ["Doe 1", "Doe 2"], tmp_path / "Doe", tmp_path / "Doe.csv"

    messages = []
    for _ in range(300):
        site(names, garbled(rng, range(6)))
        messages += messages_of(lambda: problems(cohort)) + messages_of(lambda: problems(table))
        site(names, garbled(rng, (0, 6, 7, 8, 9)))
        messages += messages_of(lambda: match_points(read_points(table), names)[1])
        (findings / "findings.csv").write_text(garbled(rng, (1, 7, 8, 9)), "utf-8")
        messages += messages_of(lambda: read_patches(findings)[:0])
    assert len({re.sub(r"\d", "", message) for message in messages}) > 20
    for message in messages:
        assert re.fullmatch(r"[^\n]+\.", message)
        assert ". " not in message
        assert "doe" not in re.sub(r"\bdoes\b", "", message).lower()
