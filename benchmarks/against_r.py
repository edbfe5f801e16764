"""`optimal_ratio` beside R's `step`, on the quadratic expansion. Skipped without Rscript."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from common import heading, normal, row, timed, with_response

import optsplit

SCRIPT = """
d <- read.csv("data.csv"); x <- setdiff(names(d), "y")
f <- reformulate(c(sprintf("(%s)^2", paste(x, collapse = "+")), sprintf("I(%s^2)", x)), "y")
times <- c()
while (length(times) < 5 && sum(times) < 10)
  times <- c(times, system.time(fit <- step(lm(f, d), direction = "both", scope = f, trace = 0))[3])
cat(median(times), format(extractAIC(fit), digits = 12))
"""

if __name__ == "__main__":
    if not shutil.which("Rscript"):
        sys.exit("Skipped: Rscript is not installed.")
    concrete = optsplit.datasets.load_concrete().rename(columns={"compressive_strength": "y"})
    heading("data", "optsplit, s", "R, s", "speed-up", "p, ours and R's", "difference in AIC")
    for name, frame in (("concrete", concrete), ("5,000 x 15", with_response(normal(5000, 15)))):
        ours, ratio = timed(lambda frame=frame: frame.optsplit.optimal_ratio(target="y"), 21)
        with tempfile.TemporaryDirectory() as folder:
            frame.to_csv(Path(folder, "data.csv"), index=False)
            Path(folder, "step.R").write_text(SCRIPT)
            output = subprocess.check_output(["Rscript", "step.R"], cwd=folder, text=True)
        theirs, p, score = map(float, output.split())
        row(name, ours, theirs, theirs / ours, f"{ratio.p}, {p:.0f}", abs(ratio.score - score))
