"""Writes the tables and the chart of docs/performance.md from the figures in results/."""

import json
import re
import statistics
from pathlib import Path
from typing import Any

RESULTS = Path(__file__).parent / "results"
DOCS = Path(__file__).parent.parent / "docs"
HEADER = (
    "| Workload | Ours, µs | Fastest peer, µs | Other peers, µs | Speed-up | Share of floor | Target |\n"
    + "|---" * 7
    + "|"
)

Row = dict[str, Any]


def microseconds(seconds: float) -> str:
    return f"{seconds * 1e6:,.{1 if seconds < 1e-4 else 0}f}"


def speed_up(row: Row) -> float:
    return float(min(row["peers"].values()) / row["ours"])


def table_row(row: Row) -> str:
    peers = [
        f"{peer} {microseconds(time)}"
        for peer, time in sorted(row["peers"].items(), key=lambda item: item[1])
    ]
    share = row["floor"] / row["ours"]
    if row["peer_target"]:
        target, met = f"{row['peer_target']}× peer", speed_up(row) >= row["peer_target"]
    elif row["floor_target"]:
        target, met = f"{row['floor_target']:.0%} of floor", share >= row["floor_target"]
    elif row["time_target"]:
        target, met = f"{row['time_target'] * 1e6:,.0f} µs", row["ours"] <= row["time_target"]
    else:
        target, met = "", True
    cells = [
        row["name"],
        microseconds(row["ours"]),
        peers[0],
        ", ".join(peers[1:]),
        f"{speed_up(row):.2f}×",
        f"{share:.0%}",
    ]
    return "| " + " | ".join([*cells, target if met else f"{target}: **missed**"]) + " |"


def table(run: dict[str, Any]) -> str:
    caption = f"**{run['hardware']}.** {run['software']}. Copy rate {run['copy_rate'] / 1e9:,.0f} GB/s."
    if over_opencv := [speed_up(row) for row in run["rows"] if "OpenCV" in row["peers"]]:
        caption += f" Geometric mean over OpenCV: {statistics.geometric_mean(over_opencv):.2f}×."
    return "\n".join([caption, "", HEADER, *map(table_row, run["rows"])])


def chart(run: dict[str, Any], path: Path) -> None:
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
    ticks = [tick for tick in (1, 2, 5, 10, 20, 50) if tick < 3 * max(ratios)]
    axes.set_xticks(ticks, [f"{tick}×" for tick in ticks])
    axes.minorticks_off()
    axes.margins(y=0.01)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)


def main() -> None:
    page = DOCS / "performance.md"
    text = page.read_text()
    for path in sorted(RESULTS.glob("*.json")):
        runs = json.loads(path.read_text())
        begin, end = f"<!-- {path.stem} -->\n", f"\n<!-- /{path.stem} -->"
        section = begin + "\n\n".join(map(table, runs)) + end
        text = re.sub(f"{begin}.*?{end}", section.replace("\\", r"\\"), text, flags=re.DOTALL)
        if path.stem == "gpu":
            chart(runs[0], DOCS / "images" / "speed-up.svg")
    page.write_text(text)


if __name__ == "__main__":
    main()
