"""`reader download`: fetch every model that inference needs, for offline use."""

import argparse
import logging

lazy from huggingface_hub.constants import HF_HUB_CACHE

from reader.commands.flags import add_model_flag
from reader.utils.plugins import add_plugin_flag
lazy from reader.asking.api import Reader

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_flag(parser)
    add_plugin_flag(parser)


def run_command(arguments: argparse.Namespace) -> None:
    # Running the reader fetches exactly the files that it reads, and checks them. With more passages than
    # `shortlist`, it runs retrieval, and the rescorer however confident the first stage is.
    texts = ["The reader is downloaded.", "The retriever is downloaded."]
    Reader.load(arguments.model, device="cpu").answer("What is downloaded?", texts, shortlist=1)
    logger.info("Ready for offline use. The models are in %s", HF_HUB_CACHE)
