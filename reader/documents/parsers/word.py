"""Word's .docx, which mammoth converts to semantic HTML."""

import io

lazy import mammoth
lazy from selectolax.lexbor import LexborHTMLParser

from reader.documents.limits import check_archive_size
from reader.documents.parsers.errors import convert_parse_errors
from reader.documents.parsers.html import convert_html_tree
from reader.documents.schema import Document

# Additions to mammoth's defaults. HTML has no `h0`; it stands for a title, above the level of `h1`.
_STYLE_MAP = """
p[style-name='Title'] => h0:fresh
p[style-name^='List Bullet'] => ul > li:fresh
p[style-name^='List Number'] => ol > li:fresh
p[style-name='Source Code'] => pre:separator('\\n')
p[style-name='HTML Preformatted'] => pre:separator('\\n')
"""


def parse_word(data: bytes) -> Document:
    with convert_parse_errors("a Word document", "save it again as .docx, without a password"):
        check_archive_size(data)
        result = mammoth.convert_to_html(
            io.BytesIO(data),
            style_map=_STYLE_MAP,
            include_embedded_style_map=False,
            external_file_access=False,
            convert_image=lambda image: [],
        )
    return convert_html_tree(LexborHTMLParser(result.value))
