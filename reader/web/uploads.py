"""The page's parsed files, which are held in memory only."""

import hmac
import secrets
import threading
from collections import OrderedDict
from collections.abc import Sequence

from reader.documents.loading import parse_document
from reader.documents.parsers.text import decode_text
from reader.documents.schema import Document
from reader.web.service import MAX_CHARACTERS, check_character_count

MAX_STORED_CHARACTERS = 5 * MAX_CHARACTERS
_ENTRY_OVERHEAD_CHARACTERS = 1000  # Bounds the number of tiny uploads.


class ExpiredUploadError(LookupError):
    """The uploads with these `ids` were evicted, or were made before the server restarted."""

    def __init__(self, ids: Sequence[str]) -> None:
        super().__init__("the server no longer holds some of the documents; add them again")
        self.ids = ids


class UploadStore:
    """Documents by id. Above `max_characters`, the least recently used are evicted."""

    def __init__(self, max_characters: int = MAX_STORED_CHARACTERS) -> None:
        self._max_characters, self._character_count = max_characters, 0
        self._documents: OrderedDict[str, Document] = OrderedDict()
        self._lock = threading.Lock()
        self._key = secrets.token_bytes()

    def add_upload(self, name: str, data: bytes) -> tuple[str, Document]:
        """Parse and store a file, or pasted text if `name` is empty. Equal uploads have equal ids."""
        # The key prevents a client from testing guesses at another client's documents.
        upload_id = hmac.new(self._key + name.encode(), data, "sha256").hexdigest()
        document = self._documents.get(upload_id)
        if document is None:
            document = parse_document(name, data) if name else Document(decode_text(data))
            check_character_count([document.text])
        with self._lock:
            if self._documents.pop(upload_id, None) is None:
                self._character_count += _get_entry_size(document)
            self._documents[upload_id] = document
            while self._character_count > self._max_characters:
                self._character_count -= _get_entry_size(self._documents.popitem(last=False)[1])
        return upload_id, document

    def get_documents(self, ids: Sequence[str]) -> list[Document]:
        with self._lock:
            if expired_ids := [upload_id for upload_id in ids if upload_id not in self._documents]:
                raise ExpiredUploadError(expired_ids)
            for upload_id in ids:
                self._documents.move_to_end(upload_id)
            return [self._documents[upload_id] for upload_id in ids]


def _get_entry_size(document: Document) -> int:
    return len(document.text) + _ENTRY_OVERHEAD_CHARACTERS
