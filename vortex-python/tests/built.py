"""Where the checkout is, and what `cargo test` has built of it."""

import os
from pathlib import Path

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"), "debug").resolve()
VTX = BUILD / "vtx"
