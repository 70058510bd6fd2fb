"""`reader train`, logging this process's shards to $SHARD_LOG, and interrupted at step $STOP_AT."""

import os
import sys
from pathlib import Path

from reader.commands import main
from reader.training.optimization import SpanOptimizer

train_batch = SpanOptimizer.train_batch


def log_and_train_batch(self, batch, step, total_steps):
    if str(step) == os.environ.get("STOP_AT"):
        raise KeyboardInterrupt
    with Path(f"{os.environ['SHARD_LOG']}.{os.environ['RANK']}").open("a") as log:
        for instance in self.group.get_shard(batch):
            print(instance.question.ids.tolist(), instance.passage.ids.tolist(), file=log)
    return train_batch(self, batch, step, total_steps)


SpanOptimizer.train_batch = log_and_train_batch
sys.exit(main(["train", *sys.argv[1:]]))
