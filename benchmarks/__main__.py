"""Run the benchmarks and print a Markdown table for each family."""

import argparse
import re
from importlib import import_module
from pathlib import Path
from statistics import geometric_mean

from benchmarks.harness import HEADER, measure

families = sorted(
    path.stem
    for path in Path(__file__).parent.glob("[a-z]*.py")
    if re.search("^def (jobs|table)", path.read_text("utf-8"), re.MULTILINE)
)
parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument("families", nargs="*", help=f"any of {', '.join(families)}; all by default")
parser.add_argument("--only", default="", metavar="TEXT", help="only the jobs with this in their name")
arguments = parser.parse_args()

for family in arguments.families or families:
    print(f"\n### {family}\n", flush=True)
    module = import_module(f"benchmarks.{family}")
    if hasattr(module, "table"):  # its peer has no package, so it compares with published figures
        print(*module.table(), sep="\n", flush=True)
        continue
    print(HEADER, flush=True)
    closest = []
    for job in module.jobs():
        if arguments.only.casefold() in job.name.casefold():
            rows = list(measure(job))
            print(*rows, sep="\n", flush=True)
            closest.append(min(row.ratio for row in rows))
    if closest:
        print(f"\nGeometric mean against the fastest peer of each job: {geometric_mean(closest):.3g}x.")
