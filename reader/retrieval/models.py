"""The pretrained models of retrieval, each at a fixed revision."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

lazy import tokenizers

from embeddings.hub import require_model_file


class PinnedModel(NamedTuple):
    """A hub model at a fixed revision."""

    name: str
    revision: str

    def require_file(self, filename: str) -> Path:
        """Return the path of the file, and download it if it is not cached."""
        try:
            return require_model_file(self.name, filename, self.revision)
        except OSError as error:
            raise OSError(
                f"{error}. Retrieval and indexes need this model: run reader download while online, "
                "or ask without retrieval (--read-all, or shortlist=None in Python)"
            ) from error

    def load_tokenizer(self) -> tokenizers.Tokenizer:
        """Return the model's tokenizer, with padding and truncation disabled."""
        tokenizer = tokenizers.Tokenizer.from_file(str(self.require_file("tokenizer.json")))
        tokenizer.no_padding()
        tokenizer.no_truncation()
        return tokenizer


DENSE_MODEL = PinnedModel("minishlab/potion-retrieval-32M", "6fc8051fab2a1e0ee76689cf08c853792ac285e7")
RERANKER_MODEL = PinnedModel(
    "cross-encoder/ms-marco-MiniLM-L6-v2", "233902d25c440f23af6f7d6e94d2946bac0bee0a"
)


def encode_texts(tokenizer: tokenizers.Tokenizer, texts: Iterable[str]) -> list[list[int]]:
    """Return the token ids of each text, without special tokens."""
    encodable = [text.encode(errors="replace").decode() for text in texts]  # Lone surrogates are rejected.
    return [encoding.ids for encoding in tokenizer.encode_batch_fast(encodable, add_special_tokens=False)]
