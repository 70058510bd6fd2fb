"""Serves one object's methods to `PeerProcess`, as pickles on stdin and stdout.

    python worker.py MODULE CLASS

This directory runs in the peers' environment, so it imports nothing of the product.
"""

import importlib
import os
import pickle
import sys
import time


def main() -> None:
    responses = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # Libraries' output would corrupt the responses.
    module_name, class_name = sys.argv[1:]
    service = getattr(importlib.import_module(module_name), class_name)(**pickle.load(sys.stdin.buffer))
    while sys.stdin.buffer.peek(1):
        method_name, arguments = pickle.load(sys.stdin.buffer)
        start_time, start_cpu_time = time.perf_counter(), time.process_time()
        result = getattr(service, method_name)(*arguments)
        pickle.dump(
            (result, time.perf_counter() - start_time, time.process_time() - start_cpu_time), responses
        )
        responses.flush()


if __name__ == "__main__":
    main()
