"""Times Warpwright beside its peers in one run, checks each result, and rewrites the docs' tables."""

import argparse
import importlib
import itertools
import json
import os
import re
import statistics
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

import publish
from case import Call, Case, summary


def disagreement(processor: ModuleType, case: Case, ours: Any, theirs: Any) -> float:
    """The share of a peer's values that lie too far from ours. Our holes do not count."""
    ours, theirs = ours.reshape(-1), processor.comparable(theirs).reshape(-1)
    if len(ours) != len(theirs):
        return 1.0
    measured = ours == ours
    wrong = ~(abs(ours - theirs) <= case.tolerance) & measured
    return float(wrong.sum() + max(0, (~measured).sum() - 2 * case.holes * len(ours))) / len(ours)


def measure(processor: ModuleType, case: Case, copy_rate: float, turn_count: int) -> dict[str, Any]:
    arrays = processor.arrays(case)
    rotation = itertools.cycle(arrays)

    def seconds(call: Call) -> float:
        return float(processor.seconds(lambda: call(*next(rotation))))

    result = case.ours(*arrays[0])
    is_statistics = case.name.startswith("stats")
    ours = processor.comparable(summary(result) if is_statistics else result) + 0
    for peer, call in case.peers.items():
        if case.tolerance != float("inf"):
            share = disagreement(processor, case, ours, call(*arrays[0]))
            if share > case.outliers:
                raise ValueError(
                    f"{case.name}: {share:.2%} of {peer}'s values differ from ours by over {case.tolerance}"
                )
    # In turns, so that a slow spell of the machine falls on all alike.
    turns = [[seconds(call) for call in (case.ours, *case.peers.values())] for _ in range(turn_count)]
    our_time, *their_times = (statistics.median(times) for times in zip(*turns, strict=True))
    return {
        "name": case.name,
        "ours": our_time,
        "peers": dict(zip(case.peers, their_times, strict=True)),
        "floor": case.least_bytes() / copy_rate,
        "peer_target": case.peer_target,
        "floor_target": case.floor_target,
        "time_target": case.time_target,
    }


def run(processor: ModuleType, suite: ModuleType, words: list[str]) -> dict[str, Any]:
    copy_rate = processor.copy_rate()
    rows, failures = [], []
    for case in suite.cases():
        if words and not any(word in case.name for word in words):
            continue
        try:
            rows.append(measure(processor, case, copy_rate, suite.TURNS))
            print(publish.table_row(rows[-1]), flush=True)
        except ValueError as failure:
            failures.append(str(failure))
    if failures:
        sys.exit("\n".join(failures))
    return {**processor.describe(), "copy_rate": copy_rate, "rows": rows}


def file_name(hardware: str) -> str:
    """Each kind of processor keeps its own record."""
    return "-".join(re.findall(r"\w\w+", hardware.split(",")[0].lower()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("processor", choices=["gpu", "cpu"])
    parser.add_argument(
        "words", nargs="*", help="time only workloads whose names contain one; publishes nothing"
    )
    parser.add_argument("--sweep", action="store_true", help="other window sizes, types and shapes")
    parser.add_argument("--results", type=Path, help="where the figures go (default: under results/)")
    arguments = parser.parse_args()

    processor = importlib.import_module(f"{arguments.processor}_cases")
    suite = importlib.import_module(f"{arguments.processor}_sweep") if arguments.sweep else processor
    runs = []
    for threads in sorted({1, len(os.sched_getaffinity(0))}) if arguments.processor == "cpu" else [None]:
        if threads:
            processor.use_threads(threads)
        runs.append(run(processor, suite, arguments.words))
    if not arguments.words:
        name = f"{arguments.processor}-sweep" if arguments.sweep else arguments.processor
        path = arguments.results or publish.RESULTS / name / f"{file_name(runs[0]['hardware'])}.json"
        path.write_text(json.dumps(runs, indent=1) + "\n")
        if not arguments.results:
            publish.main()


if __name__ == "__main__":
    main()
