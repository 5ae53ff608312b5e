"""Run the benchmarks and print a Markdown table for each family."""

import argparse
from importlib import import_module
from pathlib import Path
from statistics import geometric_mean

from benchmarks.harness import HEADER, measure

families = sorted(
    path.stem for path in Path(__file__).parent.glob("[a-z]*.py") if "\ndef jobs(" in path.read_text("utf-8")
)
parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument("families", nargs="*", help=f"any of {', '.join(families)}; all by default")
parser.add_argument("--only", default="", metavar="TEXT", help="only the jobs with this in their name")
arguments = parser.parse_args()

for family in arguments.families or families:
    print(f"\n### {family}\n\n{HEADER}", flush=True)
    closest = []
    for job in import_module(f"benchmarks.{family}").jobs():
        if arguments.only.casefold() in job.name.casefold():
            rows = list(measure(job))
            print(*rows, sep="\n", flush=True)
            closest.append(min(row.ratio for row in rows))
    if closest:
        print(f"\nGeometric mean against the fastest peer of each job: {geometric_mean(closest):.3g}x.")
