"""What a result keeps of its prior exam. It is complete, so the prior's folder may be moved."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ProstAttentionLib.characterisation.change.matching import Overlap, pair_up
from ProstAttentionLib.characterisation.change.packed_labels import PackedLabels
from ProstAttentionLib.characterisation.change.registration import Registration
from ProstAttentionLib.results.lesion import Lesion
from ProstAttentionLib.results.review import NO_PRIOR_LESION, ExamReview, ReadState, Verdict

_USUAL_DICE = 0.82
"""After rigid registration. One patient's glands, years apart, reach 0.83 or more."""
_REJECTED_WEIGHT = 0.5
"""Where a reader rejected a candidate and drew the lesion afresh, the drawing is the match."""


@dataclass(frozen=True)
class PriorLesion:
    """A lesion or candidate as the prior's result states it. Its reader's notes stay there."""

    id: int
    number: int
    """What the prior's report calls it."""
    reported: bool
    """If not, it was rejected, or lay below the prior's setting."""
    verdict: Verdict
    drawn: bool
    outline_edited: bool
    pirads: int | None
    biopsy_isup: int | None
    location: str
    volume_ml: float
    diameter_mm: float
    adc_mean: float | None
    target_lps_mm: tuple[float, ...]
    """In the prior's own patient space, like its outline."""
    outline: PackedLabels | None
    """None if its reader erased it."""


@dataclass(frozen=True)
class PriorExam:
    """The prior's findings, with the outlines that registration and matching need."""

    checksum: str
    """Tells one prior from another."""
    model_version: str
    state: ReadState
    gland_only: bool
    gland_ml: float
    gland_cut_off: bool
    psa: float | None
    lesions: tuple[PriorLesion, ...]
    gland: PackedLabels
    """The zones' labels, or else a mask, in a box that holds every lesion."""
    not_assessed: PackedLabels
    suspected: PackedLabels
    """Where the network saw anything at all."""

    @property
    def psa_density(self) -> float | None:
        """PSA over gland volume, in ng/mL/mL."""
        return None if self.psa is None else self.psa / self.gland_ml


@dataclass(frozen=True)
class Comparison:
    """How an exam relates to its prior. `results.change` works out from it what changed."""

    prior: PriorExam
    interval_days: int | None
    """None unless both dates are known."""
    patient_checked: bool
    """Whether DICOM identifiers showed that both are of one patient."""
    same_images: bool
    registration: Registration
    registered_gland: str | None
    """The checksum of the outline that was registered."""
    overlaps: tuple[Overlap, ...] = ()
    not_assessed_before: tuple[int, ...] = ()
    """The lesions whose place the prior did not assess."""
    not_assessed_now: tuple[int, ...] = ()
    """The prior's lesions whose place this exam does not assess."""
    faint_before: tuple[int, ...] = ()
    """The lesions of which the network saw at least a trace on the prior."""
    faint_now: tuple[int, ...] = ()
    """The prior's lesions of which it sees at least a trace on this exam."""

    def warnings(self, model_version: str) -> list[str]:
        """List what a reader must know before trusting the comparison."""
        cautions = {
            "The prior has the very same images as this exam, so the comparison says nothing "
            "about change.": self.same_images,
            "Nothing shows that the prior is the same patient's, since one of the two has no "
            "DICOM identifiers; check that it is.": not (self.patient_checked or self.same_images),
            "The two glands differ much in size or shape; check that both exams are this "
            "patient's, and check each match.": self.registration.rigid.gland_dice < _USUAL_DICE,
            "Another model analysed the prior, so differences may be the model's; analyse the "
            "prior's images again to compare like with like.": self.prior.model_version
            != model_version,
            "The prior is of the gland only, so no lesion is called new.": self.prior.gland_only,
        }
        return [caution for caution, holds in cautions.items() if holds]

    def pairs(self, lesions: Sequence[Lesion], gone: Collection[int]) -> dict[int, int]:
        """Give lesions, by id, the id of their prior lesion. The reader's matches come first."""
        known = {one.id: one for one in self.prior.lesions}
        entries = {one.id: one.review.prior_lesion for one in lesions}
        chosen = {ours: theirs for ours, theirs in entries.items() if theirs and theirs in known}
        free = {ours for ours in entries.keys() - chosen.keys() if entries[ours] != NO_PRIOR_LESION}
        free_before = known.keys() - {*chosen.values(), *gone}
        rejected = {one.id for one in lesions if one.review.verdict is Verdict.REJECTED}

        def weight(one: Overlap) -> float:
            count = (one.lesion_id in rejected) + (known[one.prior_id].verdict is Verdict.REJECTED)
            return _REJECTED_WEIGHT**count

        open_ = (o for o in self.overlaps if o.lesion_id in free and o.prior_id in free_before)
        return pair_up(open_, weight) | chosen

    def signed_facts(
        self, lesions: Sequence[Lesion], reported: Sequence[Lesion], review: ExamReview
    ) -> object:
        """Return what a report says of the prior, which a sign-off covers."""
        prior, pairs = self.prior, self.pairs(lesions, review.gone_lesions)
        named = {pairs.get(one.id) for one in reported}
        return (
            (prior.checksum, self.interval_days, prior.gland_ml, prior.psa and float(prior.psa)),
            (review.precise, review.gone_lesions, [pairs.get(one.id) for one in reported]),
            [
                (one.id, one.reported, one.pirads, one.volume_ml, one.diameter_mm)
                for one in prior.lesions
                if one.reported or one.id in named
            ],
        )
