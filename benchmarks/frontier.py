"""The README's table and chart, from the JSON files of answering.py and scores.py.

python benchmarks/frontier.py speed.json scores.json --chart docs/frontier.png
"""

import argparse
import json
from pathlib import Path

from answering import SHARED, SINGLE
from matplotlib.figure import Figure
from measuring import print_table
from scores import MEAN, SQUAD_1, SQUAD_2


def draw_chart(points: dict[str, tuple[float, float]], hardware: str, path: Path) -> None:
    """Each point is questions a second and F1. The peer's comes first."""
    figure = Figure(figsize=(7, 3.6), layout="constrained")
    axes = figure.subplots()
    peer_rate = next(iter(points.values()))[0]
    for index, (name, (rate, f1)) in enumerate(points.items()):
        axes.plot(rate, f1, "o" if index else "D", color="#1659c4" if index else "#c2570c", markersize=8)
        label = f"{name}\n{f1:.1f} F1, {rate / peer_rate:.1f}x"
        offset, side = (9, "bottom") if index else (-9, "top")
        axes.annotate(label, (rate, f1), xytext=(0, offset), textcoords="offset points", ha="center", va=side)
    f1_scores = [f1 for _, f1 in points.values()]
    axes.set(
        xlim=(0, 1.2 * max(rate for rate, _ in points.values())),
        ylim=(min(f1_scores) - 3, max(f1_scores) + 3),
        xlabel=f"Questions a second from raw text ({hardware})",
        ylabel="F1 on the timed SQuAD 1.1 dev questions",
    )
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=120)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("speed", type=Path)
    parser.add_argument("scores", type=Path)
    parser.add_argument("--chart", type=Path, metavar="FILE")
    arguments = parser.parse_args()
    speed, scores = (json.loads(path.read_bytes()) for path in (arguments.speed, arguments.scores))
    rates, metrics = speed["rates"], scores["metrics"]
    if missing := rates.keys() - metrics.keys():
        parser.error(f"{arguments.scores} lacks {', '.join(missing)}; run scores.py without --systems")
    labels = {
        "peer": f"{speed['peer'].rpartition('/')[2]}\n{speed['peer_backend']}",
        "default": "Reader.load()",
        "rescore=False": "rescore=False",
    }
    print(f"{speed['hardware']}, {speed['clock']}. The peer's F1 is from {scores['peer_backend']}.")
    print("Questions scored:", scores["questions"])
    print_table(
        ["", SQUAD_1, SQUAD_2, MEAN, SHARED, SINGLE],
        (
            [
                label.replace("\n", ", "),
                *(f"{metrics[name][metric]:.1f}" for metric in (SQUAD_1, SQUAD_2, MEAN)),
                *(
                    f"{rates[name][case]:.0f}/s, {rates[name][case] / rates['peer'][case]:.1f}x"
                    for case in (SHARED, SINGLE)
                ),
            ]
            for name, label in labels.items()
        ),
    )
    if arguments.chart:
        points = {label: (rates[name][SHARED], speed["f1"][name]) for name, label in labels.items()}
        draw_chart(points, speed["hardware"], arguments.chart)


if __name__ == "__main__":
    main()
