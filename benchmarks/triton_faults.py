"""How long a campaign takes to find each fault that is planted in the Triton examples."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.triton_faults import OPS, PLANTS

for name in sys.argv[1:] or PLANTS:
    plant = PLANTS[name]
    with tempfile.TemporaryDirectory() as folder:
        source, site = plant.write(Path(folder))
        words = ["--target", f"triton:{source}", "--op", OPS[plant.function], "--seed", "1"]
        words += ["--huge"] * (name == "grid_too_tall")  # which needs a row of billions
        words += ["--in-place"] * (plant.function == "write_cache")
        words += ["--layouts", "gapped"] * ("gap" in name)  # on other views it is a mismatch
        words += ["--time", "10s", "--stop-after", "1", "--jobs", "1", "--out", f"{folder}/out"]
        command = [sys.executable, "-m", "strideproof", "fuzz", *words, "--json"]
        ran = json.loads(subprocess.run(command, capture_output=True, check=False).stdout)
        saved = [json.loads(Path(one["path"]).read_text())["finding"] for one in ran["findings"]]
    found = [(one["kind"], one["site"]) for one in saved]
    verdict = "at its line" if (plant.kind, site) in found else f"MISSED, got {found}"
    print(f"{name:22} {plant.kind:15} {ran['seconds']:5.1f} s  {verdict}", flush=True)
