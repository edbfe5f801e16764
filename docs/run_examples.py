"""Run the examples in the README, the manual and the docstrings.

Each page runs in its own empty folder. `python` blocks are executed, `pycon` blocks are checked
against their output, and `sh` blocks go to the shell.
"""

import contextlib
import doctest
import importlib
import io
import os
import pkgutil
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import optsplit

ROOT = Path(__file__).resolve().parents[1]


def run_page(page, runner):
    names = {"__name__": "__main__"}
    blocks = re.findall(r"^```(python|pycon|sh)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)
    for language, code in blocks:
        if language == "sh":
            subprocess.run(["sh", "-ec", code], check=True, stdout=subprocess.DEVNULL)
        elif language == "python":
            with contextlib.redirect_stdout(io.StringIO()):
                exec(compile(code, page, "exec"), names)
        else:
            test = doctest.DocTestParser().get_doctest(code, names, page.name, str(page), 0)
            runner.run(test, clear_globs=False)
            names = test.globs
    return len(blocks)


if __name__ == "__main__":
    os.environ["MPLBACKEND"] = "Agg"
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    count = 0
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            count += run_page(page, runner)
    for module in pkgutil.walk_packages(optsplit.__path__, "optsplit."):
        if module.name == "optsplit.__main__":  # importing it runs the command line
            continue
        for test in doctest.DocTestFinder().find(importlib.import_module(module.name)):
            runner.run(test)
    print(f"Ran {count} blocks and {runner.tries} checked statements; {runner.failures} failed.")
    sys.exit(runner.failures > 0)
