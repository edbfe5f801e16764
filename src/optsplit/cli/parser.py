"""The commands and their flags. The library's options bring their own help."""

import argparse
from dataclasses import fields
from importlib.metadata import version
from pathlib import Path
from typing import Any

from optsplit.options import CHOICES, AssessArguments, Options, RatioArguments, SplitArguments

ARGUMENTS: dict[str, type] = {
    "split": SplitArguments,
    "label": SplitArguments,
    "ratio": RatioArguments,
    "assess": AssessArguments,
}
FILE = (
    "CSV or TSV (also .gz, .bz2, .zst), Parquet or Arrow; a folder or glob of Parquet; - for a pipe"
)
EPILOG = """examples:
  optsplit split data.csv --target y --out parts
  optsplit label data.parquet --formula 'y ~ a + log(b)' --groups id --out labelled.parquet
  cat data.csv | optsplit label - --test-size 0.2 > labelled.csv
  optsplit ratio data.csv --target y --json
  optsplit assess parts/train.csv parts/test.csv --target y --html report.html

exit codes:
  0  done
  1  assess --strict found something to warn of
  2  the arguments or the data are at fault
  3  a file could not be opened or written, or would be replaced without --force
"""


def number(text: str) -> float:
    return int(text) if text.isdigit() else float(text)


def seed(text: str) -> int | None:
    return None if text.lower() == "none" else int(text)


def share(text: str) -> float | bool:
    words = {"true": True, "false": False}
    return words[text.lower()] if text.lower() in words else number(text)


def _none_or_word(text: str) -> str | None:
    return None if text.lower() == "none" else text


SEVERAL = {"action": "extend", "nargs": "+", "metavar": "COLUMN"}
FLAGS: dict[str, dict[str, Any]] = {
    **dict.fromkeys(("target", "exclude", "groups", "strata"), SEVERAL),
    **{name: {"metavar": "COLUMN"} for name in ("time", "weights", "keep")},
    **{name: {"type": _none_or_word, "metavar": "NAME"} for name in CHOICES},
    "formula": {},
    "degree": {"type": int, "metavar": "N"},
    "p": {"type": number},
    "test_size": {"type": number, "metavar": "SIZE"},
    "validation": {"type": share, "nargs": "?", "const": True, "metavar": "SIZE"},
    "random_state": {
        "type": seed,
        "metavar": "SEED",
        "help": "An integer, or none for a fresh split each time. Default: 0.",
    },
    "n_jobs": {"type": int, "metavar": "N"},
    "progress": {"action": argparse.BooleanOptionalAction},
}


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="optsplit",
        description="Split a table at the optimal ratio, into parts that match each other.",
        epilog=EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"optsplit {version('optsplit')}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    split, label, ratio, assess = (
        commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
        for name, purpose in (
            ("split", "Write train, test and validation files, in the input's format."),
            ("label", "Write the table with one more column, which names each row's part."),
            ("ratio", "Print p and the optimal ratio."),
            ("assess", "Report on a split that any tool made."),
        )
    )
    for command in (split, label, ratio):
        command.add_argument("file", metavar="FILE", help=FILE)
    split.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="The folder for the parts."
    )
    label.add_argument(
        "--out", type=Path, metavar="FILE", help="Default for text: standard output."
    )
    label.add_argument("--column", default="split", help="The new column's name. Default: split.")
    assess.add_argument("train", metavar="TRAIN", help=FILE)
    assess.add_argument("test", metavar="TEST")
    assess.add_argument("--validation", dest="third", metavar="FILE", help="A third part.")
    assess.add_argument("--html", type=Path, metavar="FILE", help="Also save the report as a page.")
    assess.add_argument("--strict", action="store_true", help="Exit with 1 if there are warnings.")
    for command in (split, label, assess):
        command.add_argument(
            "--force", action="store_true", help="Replace existing output, but never the input."
        )
    for name, command in commands.choices.items():
        command.add_argument("--json", action="store_true", help="Print the summary as JSON.")
        _add_options(command, ARGUMENTS[name])
        _add_text_flags(command)
    return parser


def _add_options(command: argparse.ArgumentParser, accepted: type) -> None:
    group = command.add_argument_group("model and rows")
    for field in fields(Options):
        if field.name == "formula" or (
            field.name in FLAGS and field.name in accepted.__annotations__
        ):
            default = "" if field.default is None else f" Default: {field.default}."
            settings = {"help": field.metadata["meaning"] + default, **FLAGS[field.name]}
            group.add_argument(
                "--" + field.name.replace("_", "-"), default=argparse.SUPPRESS, **settings
            )


def _add_text_flags(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group("reading text files")
    several: dict[str, Any] = {"action": "extend", "nargs": "+", "default": []}
    group.add_argument(
        "--encoding", default="utf-8", help="For example cp1252 or utf-16. Default: utf-8."
    )
    group.add_argument(
        "--separator", metavar="CHARACTER", help="Default: detected. Write a tab as \\t."
    )
    group.add_argument(
        "--skip-lines", type=int, metavar="N", help="Lines above the header. Default: detected."
    )
    group.add_argument(
        "--decimal",
        choices=[".", ","],
        metavar="MARK",
        help="The decimal mark; the other one then groups thousands.",
    )
    group.add_argument(
        "--na", metavar="WORD", help="More words that mean a missing value.", **several
    )
    group.add_argument(
        "--text",
        metavar="COLUMN",
        help="Take these as categories, whatever they look like.",
        **several,
    )
