"""How many of the messages captured as lasting rules are such, and how many rules are captured.

Usage: python benchmarks/capture.py [--split tuning] [--mistakes]
"""

import argparse
import json
from pathlib import Path

from byheart.hooks.messages import extract_own_words
from byheart.hooks.rules import find_rules

MESSAGES = Path(__file__).parents[1] / "tests/hooks/data/messages.jsonl"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split")
    parser.add_argument("--mistakes", action="store_true")
    options = parser.parse_args()
    rows = [json.loads(line) for line in MESSAGES.read_text("utf-8").splitlines()]
    rows = [row for row in rows if options.split in (None, row["split"])]
    for row in rows:
        row["captured"] = bool(find_rules(extract_own_words(row["text"])))
        if options.mistakes and row["captured"] != row["lasting"]:
            print("missed:" if row["lasting"] else "wrongly captured:", row["text"])
    print(f"{'':10}{'messages':>9}{'precision':>16}{'recall':>16}")
    for field in ("split", "language"):
        for value in dict.fromkeys(row[field] for row in rows):
            part = [row for row in rows if row[field] == value]
            right = sum(row["captured"] and row["lasting"] for row in part)
            shares = (share(right, sum(row[of] for row in part)) for of in ("captured", "lasting"))
            print(f"{value:10}{len(part):9}" + "".join(f"{one:>16}" for one in shares))


def share(part: int, whole: int) -> str:
    return f"{part}/{whole} {part / whole:.1%}" if whole else "-"


if __name__ == "__main__":
    main()
