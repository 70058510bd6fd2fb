"""Agreement of `reader.pipeline` with transformers 4.57's, on SQuAD 2.0 with `handle_impossible_answer=True`.

Run it with --record in an environment that has transformers 4.57, then without in this project's.
"""

import argparse
import gzip
import json
import random
from pathlib import Path

lazy import transformers

lazy import reader


def sample_inputs(path: Path, question_count: int, paragraph_count: int) -> list[dict[str, str]]:
    """Return random questions. A context is `paragraph_count` paragraphs, with the question's own."""
    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    inputs = []
    for article in json.loads(content)["data"]:
        texts = [paragraph["context"] for paragraph in article["paragraphs"]]
        for index, paragraph in enumerate(article["paragraphs"]):
            first = min(index - index % paragraph_count, len(texts) - paragraph_count)
            context = "\n\n".join(texts[first : first + paragraph_count])
            inputs += [{"question": entry["question"], "context": context} for entry in paragraph["qas"]]
    return random.Random(0).sample(inputs, question_count)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data", type=Path, help="SQuAD 2.0's dev-v2.0.json")
    parser.add_argument("reference", type=Path, help="the JSON file of transformers' answers")
    parser.add_argument("--record", action="store_true", help="write the reference file")
    parser.add_argument("--questions", type=int, default=500)
    parser.add_argument("--paragraphs", type=int, default=1)
    parser.add_argument("--numerics", default="fp32")
    arguments = parser.parse_args()
    inputs = sample_inputs(arguments.data, arguments.questions, arguments.paragraphs)
    if arguments.record:
        qa = transformers.pipeline("question-answering", model=arguments.model)
        arguments.reference.write_text(json.dumps(qa(inputs, handle_impossible_answer=True)))
        return
    qa = reader.pipeline(model=arguments.model, numerics=arguments.numerics)
    results, reference = (
        qa(inputs, handle_impossible_answer=True),
        json.loads(arguments.reference.read_bytes()),
    )
    match_count = 0
    for actual, expected in zip(results, reference, strict=True):
        if actual["answer"] == expected["answer"]:
            match_count += 1
        else:
            print(f"transformers {expected}\n      reader {actual}")
    print(f"the same answer for {match_count} of {len(inputs)} questions")
    for name, answers in (("transformers", reference), ("reader", results)):
        print(f"empty answers of {name}: {sum(not result['answer'] for result in answers)}")


if __name__ == "__main__":
    main()
