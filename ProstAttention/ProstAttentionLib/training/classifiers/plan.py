"""What a classifier's training was asked to do."""

from dataclasses import dataclass

from ProstAttentionLib.characterisation.second_opinion.crops import ADC_FIELD_MM
from ProstAttentionLib.cohort.patches import T2W_FIELD_MM
from ProstAttentionLib.errors import InputError
from ProstAttentionLib.model.classifier import Family, Question, Scale, View


@dataclass(frozen=True)
class ClassifierPlan:
    """Everything that decides a classifier."""

    family: Family
    question: Question = Question.SIGNIFICANCE
    scale: Scale | None = None
    """None takes what suits the findings and the method."""
    images: tuple[str, ...] = ("t2w", "adc")
    fitted: bool = False
    kernel: str | None = None
    width: int = 4
    epochs: int = 20
    folds: int = 5
    repeats: int = 3
    seed: int = 0
    research_only: bool = False

    def __post_init__(self) -> None:
        if self.family is Family.RADIOMICS and self.question is not Question.SIGNIFICANCE:
            raise InputError("Radiomics answers significance only; use xmasnet for other heads.")
        if self.family is Family.LOGISTIC and self.question is Question.PIRADS:
            raise InputError("The logistic model gives no PI-RADS; use xmasnet for that head.")
        if self.family is Family.LOGISTIC and self.scale not in (None, Scale.CROP):
            raise InputError("The logistic model reads lesion crops alone; leave out --scale.")
        if self.folds < 2 or self.seed < 0 or min(self.width, self.epochs, self.repeats) < 1:
            raise InputError(
                "Use 2 folds or more, a seed of 0 or more, and a width, epochs and repeats above 0."
            )

    def view(self, *, of_patches: bool, has_outlines: bool, of_crops: bool = False) -> View:
        """Return what the classifier will see of a lesion."""
        if self.fitted and not has_outlines:
            raise InputError(
                "Fitted crops need outlines, which these findings lack; use fixed ones."
            )
        fields_mm = {"t2w": T2W_FIELD_MM if of_patches else ADC_FIELD_MM, "adc": ADC_FIELD_MM}
        images = self.images if self.family is Family.XMASNET else ("adc",)
        scale = Scale.LOCAL_RANKS if of_patches else Scale.PHYSICAL
        scale = self.scale or (Scale.CROP if of_crops or self.family is Family.LOGISTIC else scale)
        return View(scale, {name: fields_mm[name] for name in images}, self.fitted)

    def describe(self) -> str:
        """State the recipe, for the model's provenance."""
        size = (
            f"width {self.width}, {self.epochs} epochs, " if self.family is Family.XMASNET else ""
        )
        return f"{size}{self.repeats} repeats of {self.folds} folds, seed {self.seed}"
