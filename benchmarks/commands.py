"""Wall time and peak memory of whole commands, start-up included, on small and large inputs.

    python benchmarks/commands.py

The documents are news stories from NewsQA, which nothing here was tuned on.
"""

import shlex
import tempfile
from pathlib import Path

from measuring import CHECKOUT, measure_command

from reader.data.loading import load_examples

SAMPLE = shlex.quote(str(CHECKOUT / "data" / "train.json"))
ASK = "ask 'Who was arrested at the airport?'"
COMMANDS = [
    "--help",
    f"{ASK} --context 'Police arrested the pilot at the airport.'",
    f"{ASK} 5000-words.txt",
    f"{ASK} 500000-words.txt",
    f"{ASK} 50000-words.txt --read-all",
    "index 500000-words.txt --out index",
    f"{ASK} --index index",
    "ask --questions questions.txt 5000-words.txt --out answers.csv",
    "download",
    f"convert {SAMPLE} --out small.json",
    "convert squad-train --out large.json",
    f"augment {SAMPLE} --syn-prob 1 --out augmented.json",
    f"evaluate --model bundled --data {SAMPLE} --save-predictions small.csv",
    f"evaluate --predictions small.csv --data {SAMPLE} --report small.html",
    "evaluate --predictions small.csv --data squad-train --report large.html",
    f"train --init bundled --train {SAMPLE} --out adapted",
    "cache",
]


def main(directory: str) -> None:
    examples = load_examples(["mrqa-newsqa-dev"])
    stories = dict.fromkeys(example.context for example in examples)
    words = "\n\n".join(stories).split(" ") * 2
    for count in (5000, 50_000, 500_000):
        Path(directory, f"{count}-words.txt").write_text(" ".join(words[-count:]), encoding="utf-8")
    Path(directory, "questions.txt").write_text(
        "\n".join(item.question for item in examples[-20:]), encoding="utf-8"
    )
    for command in COMMANDS:
        seconds, megabytes = measure_command(command, directory)
        label = command.replace(SAMPLE, "data/train.json")
        print(f"{seconds:6.2f} s {megabytes:6.0f} MB  reader {label}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        main(temporary_directory)
