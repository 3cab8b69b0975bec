"""The commands' options. Nothing heavy is imported here, so that `--help` is instant."""

import argparse
from pathlib import Path
from typing import NoReturn

from ProstAttentionLib import __version__
from ProstAttentionLib.errors import InputError
from ProstAttentionLib.typed_numbers import parse_number

_COHORT = "a folder of exam folders or DICOM studies, a PI-CAI download, or a CSV manifest"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}; see {self.prog} --help.")


def build_parser() -> argparse.ArgumentParser:
    """Describe the command line."""
    parser = _Parser(
        prog="prostattention",
        description="Finds suspected prostate lesions on T2w and ADC. Research use only.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, purpose: str) -> argparse.ArgumentParser:
        one = commands.add_parser(name, help=purpose, description=f"{purpose.capitalize()}.")
        one.add_argument("-o", "--output", type=_path, required=True, metavar="DIR")
        one.add_argument(
            "--device", type=str.lower, choices=("auto", "cpu", "cuda"), default="auto"
        )
        return one

    _add_demo(command("demo", "analyse a simulated exam"))
    _add_run(command("run", "analyse an exam"))
    _add_evaluate(command("evaluate", "measure a model on a labelled cohort"))
    _add_calibrate(command("calibrate", "copy a model, with a slider measured on your cohort"))
    _add_train(command("train", "train a calibrated model on your cohort"))
    return parser


def _add_demo(parser: argparse.ArgumentParser) -> None:
    _add_model(parser)
    _add_operating_point(parser)
    parser.add_argument("--psa", type=_number, metavar="X", help="in ng/mL, for the PSA density")


def _add_run(parser: argparse.ArgumentParser) -> None:
    _add_demo(parser)
    add = parser.add_argument
    add("t2w", type=_path, metavar="T2W|STUDY", help="a file or DICOM folder; alone, a whole study")
    add("adc", type=_path, metavar="ADC", nargs="?")
    add("--t2w-series", type=int, metavar="N", help="use this series of the study as the T2w")
    add("--adc-series", type=int, metavar="N", help="use this series of the study as the ADC")
    add(
        "--export",
        type=lambda text: text.lower().replace(",", " ").split(),
        action="extend",
        default=[],
        metavar="LIST",
        help="any of report,seg,rtstruct,sr,targets,features",
    )
    add("--anonymous-report", action="store_true", help="leave the patient out of the report")
    add("--progress", action="store_true", help="print a percentage and a step as each one starts")


def _add_evaluate(parser: argparse.ArgumentParser) -> None:
    _add_measuring(parser)
    _add_operating_point(parser)
    parser.add_argument("--points", type=_path, metavar="CSV", help="PROSTATEx-2 style findings")


def _add_calibrate(parser: argparse.ArgumentParser) -> None:
    _add_measuring(parser)
    _add_cohort_name(parser)


def _add_train(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("cohort", type=_path, metavar="COHORT", help=_COHORT)
    add("--preset", default="default", help="default, paper, paper-pz, unet or attention-unet")
    add(
        "--fine-tune",
        nargs="?",
        const="",
        metavar="MODEL",
        help="start from a model folder's weights; without a folder, from the bundled model",
    )
    add("--folds", type=int, default=3, metavar="N")
    add("--seed", type=int, default=0, metavar="N")
    budget = parser.add_mutually_exclusive_group().add_argument
    budget("--epochs", type=int, metavar="N", help="passes over the cohort, for each fold")
    budget("--minutes", type=_number, metavar="M", help="training time for each fold")
    add("--simulate", action=argparse.BooleanOptionalAction, help="paint lesions into the glands")
    add("--jobs", type=int, default=1, metavar="N", help="folds to train at the same time")
    add("--name", help="the model's name (default: the output folder's)")
    add("--licence", default="not stated", help="the terms that the weights inherit from the data")
    add("--guided-development", action="store_true", help="say that you tuned on these exams")
    _add_cohort_name(parser)


def _add_measuring(parser: argparse.ArgumentParser) -> None:
    _add_model(parser)
    parser.add_argument("cohort", type=_path, metavar="COHORT", help=_COHORT)
    parser.add_argument(
        "--include-training", action="store_true", help="keep exams that the model trained on"
    )


def _add_cohort_name(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--cohort-name", metavar="TEXT", help="shown beside the slider")


def _add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", type=_path, metavar="DIR", help="default: the bundled model")
    parser.add_argument("--backend", type=str.lower, choices=("onnx", "torch"), default="onnx")


def _add_operating_point(parser: argparse.ArgumentParser) -> None:
    add = parser.add_mutually_exclusive_group().add_argument
    add("--fp-per-patient", type=_number, metavar="N", help="false positives allowed (default 1)")
    add("--threshold", type=_number, metavar="T", help="the lowest score to show, from 0 to 1")


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _number(text: str) -> float:
    try:
        return parse_number(text)
    except InputError as error:
        raise argparse.ArgumentTypeError(str(error).partition(";")[0]) from None
