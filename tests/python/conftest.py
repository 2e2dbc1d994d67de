import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
os.environ.setdefault("WARPSIFT", str(ROOT / "build/bin/warpsift"))
