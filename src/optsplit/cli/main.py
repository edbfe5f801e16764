"""Run a command, and turn a user's mistake into a message and an exit code."""

import json
import os
import sys
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa

from optsplit import frames, pipeline
from optsplit.cli.arrow_file import ArrowFile, is_arrow_source
from optsplit.cli.cells import CellRules
from optsplit.cli.parser import ARGUMENTS, build_parser
from optsplit.cli.text_file import TextFile
from optsplit.common.errors import OptsplitError
from optsplit.common.files import written_whole
from optsplit.options import Options

HAS_WARNINGS, BAD_INPUT, FILE_TROUBLE, INTERRUPTED, BROKEN_PIPE = 1, 2, 3, 130, 141
Input = ArrowFile | TextFile


def main(argv: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(argv)
    try:
        names = ("formula", *ARGUMENTS[args.command].__annotations__)
        options = Options(**{name: getattr(args, name) for name in names if name in args})
        return COMMANDS[args.command](args, options) or 0
    except BrokenPipeError:  # the reader, such as head, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return BROKEN_PIPE
    except KeyboardInterrupt:
        return INTERRUPTED
    except (OptsplitError, OSError, pa.ArrowException, pl.exceptions.PolarsError) as error:
        print(f"optsplit: {error}", file=sys.stderr)
        return FILE_TROUBLE if isinstance(error, OSError) else BAD_INPUT


def _open(source: str, args: Namespace, options: Options) -> Input:
    if is_arrow_source(source):
        return ArrowFile(source)
    named = [*getattr(args, "groups", ()), *getattr(args, "strata", ()), str(options.keep)]
    lenient = [*named, *(key for each in named for key in each.split(":"))]
    rules = CellRules(args.decimal, args.na, args.text, lenient, options.time)
    return TextFile(source, rules, args.encoding, args.separator, args.skip_lines)


def _without_index(options: Options, file: Input) -> Options:
    """A pandas index that was saved as a column is no more a predictor than it was in pandas."""
    named = f"{options.formula} {options.target}"
    index = [name for name in file.index_columns if name not in named]
    return replace(
        options, exclude=[*file.frame.header.resolve(options.exclude, "exclude"), *index]
    )


def _check_outputs(paths: Sequence[Path], inputs: Sequence[Input], force: bool) -> None:
    for path in paths:
        for source in (each for file in inputs for each in file.paths):
            if (
                path.exists() and path.samefile(source)
            ) or source.resolve() in path.resolve().parents:
                raise FileExistsError(
                    f"{path} is, or is inside, the input {source}. Write elsewhere."
                )
        if path.is_dir():
            raise IsADirectoryError(f"{path} is a folder. Name a file.")
        if path.exists() and not path.is_file():
            raise FileExistsError(f"{path} is not an ordinary file. Leave out --out to use a pipe.")
        if path.exists() and not force:
            raise FileExistsError(f"{path} exists. Pass --force to replace it.")


def _show(result: Any, args: Namespace, to_stderr: bool = False) -> None:
    text = json.dumps(result.to_dict(), indent=2) if args.json else repr(result)
    stream = sys.stderr if to_stderr else sys.stdout
    encoding = stream.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


def _split(args: Namespace, options: Options) -> None:
    file = _open(args.file, args, options)
    paths = {part: args.out / f"{part}{file.suffix}" for part in ("train", "validation", "test")}
    _check_outputs(list(paths.values()), [file], args.force)
    result = pipeline.split(file.frame, _without_index(options, file))
    with written_whole([paths.pop(part) for part in options.parts]) as drafts:
        file.write_parts(result.labels, drafts)
    for stale in paths.values():  # an earlier run's validation rows would overlap the new parts
        stale.unlink(missing_ok=True)
    _show(result, args)


def _label(args: Namespace, options: Options) -> None:
    file = _open(args.file, args, options)
    if args.out is not None:
        _check_outputs([args.out], [file], args.force)
    file.check_destination(args.out)
    pipeline.check_label_column(file.frame, args.column, options)
    result = pipeline.split(file.frame, _without_index(options, file))
    with written_whole([] if args.out is None else [args.out]) as drafts:
        file.write_labelled(result.labels, options.parts, args.column, next(iter(drafts), None))
    _show(result, args, to_stderr=args.out is None)


def _ratio(args: Namespace, options: Options) -> None:
    file = _open(args.file, args, options)
    _show(pipeline.optimal_ratio(file.frame, _without_index(options, file)), args)


def _assess(args: Namespace, options: Options) -> int:
    sources = {"train": args.train, "validation": args.third, "test": args.test}
    files = {part: _open(source, args, options) for part, source in sources.items() if source}
    first = files["train"]
    if len({type(file) for file in files.values()}) > 1:
        raise OptsplitError("The parts mix text files with Parquet or Arrow. Use one format.")
    _check_outputs([args.html] if args.html else [], list(files.values()), args.force)
    frame, lengths = frames.stack({part: file.frame.native for part, file in files.items()})
    frame = first.frame.like(frame.native) if isinstance(first, TextFile) else frame  # type: ignore[attr-defined]
    report = pipeline.assess(
        frame, dict(zip(files, lengths, strict=True)), _without_index(options, first)
    )
    if args.html:
        report.to_html(args.html)
    _show(report, args)
    return HAS_WARNINGS if args.strict and report.warnings else 0


COMMANDS = {"split": _split, "label": _label, "ratio": _ratio, "assess": _assess}
