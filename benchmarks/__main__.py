"""`python -m benchmarks [PART...] [--rounds N] [--write]` prints the tables of docs/performance.md."""

import argparse
import importlib
import pkgutil
import platform
import re
import sys
from importlib.metadata import version
from pathlib import Path
from statistics import median

import torch

from benchmarks.race import Row, run
from bertology.model import BertologyError, kernels, show_notices

RACES = {
    "extraction": "extraction:races",
    "modernbert": "extraction:modernbert",
    "scoring": "scoring:races",
    "gradients": "explanation:races",
    "sweep": "explanation:sweep",
    "circuit": "explanation:circuit",
    "finetuning": "training:finetuning",
    "pretraining": "training:pretraining",
    "probes": "probes:races",
    "start": "start:races",
}
TABLES = ("scaling", "learning")  # each is a module with a `table()`
PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
_LIBRARIES = ("torch", "transformers", "onnxruntime", "captum", "scikit-learn")
_HEADER = (
    "| Work | Fastest peer, at its best | Its time | Ours | Speed-up | Target | Matrix rate | Answers |",
    "|---|---|--:|--:|--:|--:|--:|---|",
)


def line(row: Row) -> str:
    (fastest, *others), race = row.peers, row.race
    ratios = row.speed_ups(fastest)
    beside = "".join(f"; {median(row.speed_ups(other)):.2f}× {other.partition(',')[0]}" for other in others)
    cells = (
        race.name,
        fastest,
        f"{median(row.peers[fastest]):.3g} s",
        f"{median(row.seconds):.3g} s",
        f"**{median(ratios):.2f}×** ({min(ratios):.2f} to {max(ratios):.2f}){beside}",
        f"{race.targets[kernels.is_amd_with_avx512()]:g}×" if race.targets else "",
        f"{row.rates[0] / row.rates[1]:.0%} of {row.rates[1] / 1e9:.0f}" if row.rates else "",
        row.agreement,
    )
    return f"| {' | '.join(cells)} |"


def processor() -> str:
    info = Path("/proc/cpuinfo")
    found = dict(re.findall(r"(model name|cpu family)\s*: (.*)", info.read_text())) if info.exists() else {}
    name = f"{found['model name']}, family {found['cpu family']}" if len(found) == 2 else platform.processor()
    return f"{name} ({torch.backends.cpu.get_cpu_capability()}), {torch.get_num_threads()} threads"


def machine(rounds: int) -> str:
    return (
        f"{rounds} rounds on {processor()}.\n"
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
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(RACES)}, races (all those), {', '.join(TABLES)}")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--write", action="store_true", help="put each complete table into docs/performance.md")
    options = parser.parse_args()
    parts = options.parts or ["races", "scaling"]
    if unknown := set(parts) - {*RACES, "races", *TABLES}:
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    chosen = [RACES[name] for name in RACES if name in parts or "races" in parts]
    if options.write and 0 < len(chosen) < len(RACES):
        parser.error("--write takes all the races or none")
    for name in (name for name in TABLES if name in parts):  # first, while this process is small
        table = importlib.import_module(f"benchmarks.{name}").table()
        publish(name, [*table, "", f"Measured on {processor()}."], options.write)
    if chosen:
        lines = []
        for race in (race for name in chosen for race in pkgutil.resolve_name(f"benchmarks.{name}")()):
            lines.append(line(run(race, options.rounds)))
            print(lines[-1], file=sys.stderr, flush=True)
        publish("races", [*_HEADER, *lines, "", machine(options.rounds)], options.write)


if __name__ == "__main__":
    try:
        with show_notices(lambda _: None):
            main()
    except BertologyError as error:
        raise SystemExit(str(error)) from None
