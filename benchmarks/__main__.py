"""`python -m benchmarks [PART...] [--rounds N] [--write]` prints the tables of docs/performance.md."""

import argparse
import importlib
import platform
import re
from importlib.metadata import version
from pathlib import Path

import torch

from benchmarks.race import Row, run
from bertology.model import BertologyError, kernels, show_notices

RACES = ("extraction", "probes", "explanation", "scoring", "pretraining")
PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
_LIBRARIES = ("torch", "transformers", "nnsight", "transformer-lens", "captum", "scikit-learn")


def race_table(rows: list[Row]) -> list[str]:
    lines = [
        "| Work | Peer | Peer's time | Ours | Speed-up | Target | With torch's kernel | Answers |",
        "|---|---|--:|--:|--:|--:|--:|---|",
    ]
    for row in rows:
        plain = f"{row.peer_seconds / row.plain_seconds:.1f}×" if row.plain_seconds else "the same"
        lines.append(
            f"| {row.name} | {row.peer_name} | {row.peer_seconds:.3g} s | {row.seconds:.3g} s "
            f"| **{row.peer_seconds / row.seconds:.1f}×** | {row.target:g}× | {plain} | {row.agreement} |"
        )
    return lines + [f"\n{row.remark}" for row in rows if row.remark]


def machine(rounds: int) -> str:
    info = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return (
        f"Run with `--rounds {rounds}` (medians; short work is repeated more) "
        f"on {found[1] if found else platform.processor()} "
        f"({torch.backends.cpu.get_cpu_capability()}), {torch.get_num_threads()} threads, kernel `{kernels.kernel()}`. "
        f"Python {platform.python_version()}, {', '.join(f'{name} {version(name)}' for name in _LIBRARIES)}."
    )


def publish(section: str, lines: list[str], write: bool) -> None:
    text = "\n".join(lines)
    print(text, end="\n\n", flush=True)
    if write:
        start, end = f"<!-- {section} -->", f"<!-- end of {section} -->"
        before, _, rest = PAGE.read_text(encoding="utf-8").partition(start)
        PAGE.write_text(f"{before}{start}\n{text}\n{end}{rest.partition(end)[2]}", encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(RACES)}, races (all those) and scaling")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--write", action="store_true", help="put each complete table into docs/performance.md")
    options = parser.parse_args()
    parts = options.parts or ["races", "scaling"]
    if unknown := set(parts) - {*RACES, "races", "scaling"}:
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    if "scaling" in parts:  # first, while this process is small
        publish("scaling", importlib.import_module("benchmarks.scaling").table(), options.write)
    if chosen := [name for name in RACES if name in parts or "races" in parts]:
        races = (race for name in chosen for race in importlib.import_module(f"benchmarks.{name}").races())
        rows = [row for race in races for row in run(race, options.rounds)]
        publish("races", [*race_table(rows), "", machine(options.rounds)], options.write and len(chosen) == len(RACES))


if __name__ == "__main__":
    try:
        with show_notices(lambda _: None):
            main()
    except BertologyError as error:
        raise SystemExit(str(error)) from None
