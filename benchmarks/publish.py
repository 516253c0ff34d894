"""Writes the tables and the chart of docs/performance.md from the figures in results/."""

import json
import statistics
import string
import textwrap
from pathlib import Path
from typing import Any

RESULTS = Path(__file__).parent / "results"
DOCS = Path(__file__).parent.parent / "docs"
GPU_COLUMNS = [
    "Workload",
    "Ours, µs",
    "Fastest peer, µs",
    "Other peers, µs",
    "Speed-up",
    "Share of floor",
    "Target",
]
# Each geometric mean's target and workloads.
CPU_MEANS = {
    "Mean of eight common operations": (
        "2×",
        "gray-frame hsv-frame lab-frame matrix-frame blur5-frame sep17-small sum stats",
    ),
    "Mean of seven neighbourhoods": (
        "1.5×",
        "median3 median5 dilate51 tophat-disk51 filter7x7 resize-area bayer",
    ),
}

Row = dict[str, Any]
Run = dict[str, Any]


def microseconds(seconds: float) -> str:
    return f"{seconds * 1e6:,.{1 if seconds < 1e-4 else 0}f}"


def speed_up(row: Row) -> float:
    return float(min(row["peers"].values()) / row["ours"])


def share(row: Row) -> float:
    return float(row["floor"] / row["ours"])


def target(row: Row) -> tuple[str, bool]:
    """In words, and whether it is met."""
    if row["peer_target"]:
        return f"{row['peer_target']}× peer", speed_up(row) >= row["peer_target"]
    if row["floor_target"]:
        return f"{row['floor_target']:.0%} of floor", share(row) >= row["floor_target"]
    if row["time_target"]:
        return f"{row['time_target'] * 1e6:,.0f} µs", row["ours"] <= row["time_target"]
    return "", True


def line(cells: list[str]) -> str:
    return "| " + " | ".join(cells) + " |"


def heading(cells: list[str]) -> str:
    return line(cells) + "\n" + "|---" * len(cells) + "|"


def table_row(row: Row) -> str:
    by_time = sorted(row["peers"].items(), key=lambda item: item[1])
    fastest, *others = (f"{peer} {microseconds(time)}" for peer, time in by_time)
    words, is_met = target(row)
    times = [microseconds(row["ours"]), fastest, ", ".join(others)]
    verdict = words if is_met else f"{words}: **missed**"
    return line([row["name"], *times, f"{speed_up(row):.2f}×", f"{share(row):.0%}", verdict])


def caption(run: Run) -> str:
    return f"**{run['hardware']}.** {run['software']}. Copy rate {run['copy_rate'] / 1e9:,.0f} GB/s."


def gpu_tables(runs: list[Run]) -> str:
    tables = [
        "\n".join([caption(run), "", heading(GPU_COLUMNS), *map(table_row, run["rows"])]) for run in runs
    ]
    return "\n\n".join(tables)


def cpu_table(runs: list[Run]) -> str:
    """A column for each processor and number of threads."""

    def cell(row: Row) -> str:
        text = f"{microseconds(row['ours'])} µs, {speed_up(row):.2f}×"
        return text if target(row)[1] else f"**{text}**"

    def mean(run: Run, names: list[str]) -> str:
        ratios = [speed_up(row) for row in run["rows"] if row["name"] in names]
        return f"{statistics.geometric_mean(ratios):.2f}×"

    letters = string.ascii_uppercase[: len(runs)]
    lines = [f"- {letter}: {caption(run)}" for letter, run in zip(letters, runs, strict=True)]
    lines += ["", heading(["Workload", "Peer", "Target", *letters])]
    for rows in zip(*(run["rows"] for run in runs), strict=True):
        first = rows[0]
        lines.append(line([first["name"], *first["peers"], target(first)[0], *map(cell, rows)]))
    for title, (goal, names) in CPU_MEANS.items():
        lines.append(line([title, "OpenCV", goal, *(mean(run, names.split()) for run in runs)]))
    return "\n".join(lines)


def sweep_summaries(runs: list[Run]) -> str:
    def summary(run: Run) -> str:
        rows = sorted(run["rows"], key=speed_up)
        mean, farthest = statistics.geometric_mean(map(speed_up, rows)), min(rows, key=share)
        losses = [f"{row['name']} {speed_up(row):.2f}×" for row in rows if speed_up(row) < 1 / 1.1]
        worst = f"The least is {speed_up(rows[0]):.2f}×, for {rows[0]['name']}."
        text = (
            f"**{run['hardware']}.** {len(rows)} cases, with a mean speed-up of {mean:.2f}×. "
            f"The farthest from the floor is {farthest['name']}, at {1 / share(farthest):.0f} times it. "
        )
        text += f"A peer is over 10% faster in {len(losses)}: {', '.join(losses)}." if losses else worst
        return textwrap.fill(text, 120, break_on_hyphens=False)

    return "\n\n".join(map(summary, runs))


def chart(run: Run, path: Path) -> None:
    from matplotlib import rcParams
    from matplotlib.figure import Figure

    rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "warpwright", "font.size": 9})
    rows = run["rows"][::-1]
    figure = Figure(figsize=(7.5, 0.24 * len(rows) + 0.9), layout="constrained")
    axes = figure.subplots()
    ratios = [speed_up(row) for row in rows]
    colours = ["#2a7ab0" if ratio >= 1 else "#c0504d" for ratio in ratios]
    bars = axes.barh([row["name"] for row in rows], [ratio - 1 for ratio in ratios], left=1, color=colours)
    for bar, row, ratio in zip(bars, rows, ratios, strict=True):
        peer = min(row["peers"], key=row["peers"].get)
        axes.text(
            max(ratio, 1) * 1.03, bar.get_y() + bar.get_height() / 2, f"{ratio:.2f}× {peer}", va="center"
        )
    axes.set(
        xscale="log",
        xlim=(0.8, 3 * max(ratios)),
        title=f"Speed-up over the fastest peer, {run['hardware']}",
    )
    ticks = [tick for tick in (1, 2, 5, 10, 20, 50, 100, 200, 500) if tick < 3 * max(ratios)]
    axes.set_xticks(ticks, [f"{tick}×" for tick in ticks])
    axes.minorticks_off()
    axes.margins(y=0.01)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)


def main() -> None:
    page = DOCS / "performance.md"
    text = page.read_text()
    writers = {
        "gpu": gpu_tables,
        "cpu": cpu_table,
        "gpu-sweep": sweep_summaries,
        "cpu-sweep": sweep_summaries,
    }
    for name, write in writers.items():
        runs = [
            run for path in sorted(RESULTS.glob(f"{name}/*.json")) for run in json.loads(path.read_text())
        ]
        begin, end = f"<!-- {name} -->\n", f"\n<!-- /{name} -->"
        text = text.partition(begin)[0] + begin + write(runs) + end + text.partition(end)[2]
        if name == "gpu":
            chart(runs[0], DOCS / "images" / "speed-up.svg")
    page.write_text(text)


if __name__ == "__main__":
    main()
