"""Does what fixtures.py does, for flash-linear-attention's models: run `python fla_fixtures.py NAME...`."""

import importlib
import sys
from pathlib import Path

SERVED = Path(__file__).resolve().parents[2] / "model" / "testdata"

if __name__ == "__main__":
    sys.path.append(str(SERVED))
    importlib.import_module("rwkv7_naive")  # which adds RWKV-7 to fla_naive
    fixtures = importlib.import_module("fixtures")
    for name in sys.argv[1:]:
        fixtures.torch.manual_seed(0)
        fixtures.write_gradients(SERVED / name)
