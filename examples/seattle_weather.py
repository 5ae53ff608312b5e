"""Fit a chain to four years of Seattle's daily weather, and write its report into the given folder.

The data is NOAA's, in the public domain, as the vega_datasets package ships it.
"""

import sys
from pathlib import Path

from vega_datasets import data

from markova.cli.main import main

folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".").resolve()
folder.mkdir(parents=True, exist_ok=True)
options = ["--value", "weather", "--time", "date", "--report", str(folder / "weather.html")]
sys.exit(main(["fit", data.seattle_weather.filepath, *options]))
