"""Where the tests find the checkout and their data."""

from pathlib import Path

ROOT = Path(__file__).parents[1]
TEST_DATA = ROOT / "tests" / "data"
SHARED_DATA = ROOT.parent / "shared" / "data"  # public networks, which the project does not ship
