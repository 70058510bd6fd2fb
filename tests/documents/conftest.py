"""Minimal writers for the binary formats."""

import io
import zipfile

import pytest

OFFICE = "http://schemas.openxmlformats.org"
RELATIONSHIPS = f"{OFFICE}/officeDocument/2006/relationships"
DATE_STYLES = '<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="14"/></cellXfs></styleSheet>'
# Codes 1 to 3 are the ligature "ffi", a fullwidth "T" and a superscript two.
PDF_ENCODING = "<</BaseEncoding/WinAnsiEncoding/Differences[1/uniFB03/uniFF34/twosuperior]>>"


def write_archive(members):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


def format_relationships(*relationships):
    entries = "".join(
        f'<Relationship Id="r{index}" Type="{RELATIONSHIPS}/{kind}" Target="{target}"/>'
        for index, (kind, target) in enumerate(relationships)
    )
    return f'<Relationships xmlns="{OFFICE}/package/2006/relationships">{entries}</Relationships>'


@pytest.fixture(scope="session")
def make_pdf():
    """Each page is a list of (y, text) or (y, text, font size), on A4. A tab moves 150 points right."""

    def format_line(y, text, size=10):
        cells = (f"<{cell.encode('cp1252').hex()}> Tj" for cell in text.split("\t"))
        return f"BT /F {size} Tf 72 {y} Td {' 150 0 Td '.join(cells)} ET\n"

    def write_pdf(*pages):
        kids = " ".join(f"{4 + 2 * index} 0 R" for index in range(len(pages)))
        objects = [
            "<</Type/Catalog/Pages 2 0 R>>",
            f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]/MediaBox[0 0 595 842]>>",
            f"<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding{PDF_ENCODING}>>",
        ]
        for lines in pages:
            content = "".join(format_line(*line) for line in lines)
            objects += [
                f"<</Type/Page/Parent 2 0 R/Resources<</Font<</F 3 0 R>>>>/Contents {len(objects) + 2} 0 R>>",
                f"<</Length {len(content)}>>\nstream\n{content}\nendstream",
            ]
        body, xref = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
        for number, content in enumerate(objects, start=1):
            xref += f"{len(body):010} 00000 n \n"
            body += f"{number} 0 obj\n{content}\nendobj\n"
        trailer = f"trailer\n<</Size {len(objects) + 1}/Root 1 0 R>>\nstartxref\n{len(body)}\n%%EOF"
        return (body + xref + trailer).encode()

    return write_pdf


@pytest.fixture(scope="session")
def make_docx():
    """Each element is a paragraph as (style name, text), or a table as a list of rows."""

    def format_element(element):
        if isinstance(element, tuple):
            style, text = element
            return f'<w:p><w:pPr><w:pStyle w:val="{style}"/></w:pPr><w:r><w:t>{text}</w:t></w:r></w:p>'
        rows = (
            "".join(f"<w:tc>{format_element(('Normal', cell))}</w:tc>" for cell in row) for row in element
        )
        return f"<w:tbl>{''.join(f'<w:tr>{row}</w:tr>' for row in rows)}</w:tbl>"

    def write_docx(*elements):
        namespace = f'xmlns:w="{OFFICE}/wordprocessingml/2006/main"'
        styles = "".join(
            f'<w:style w:type="paragraph" w:styleId="{name}"><w:name w:val="{name}"/></w:style>'
            for name in {element[0] for element in elements if isinstance(element, tuple)}
        )
        body = "".join(map(format_element, elements))
        return write_archive(
            {
                "word/document.xml": f"<w:document {namespace}><w:body>{body}</w:body></w:document>",
                "word/styles.xml": f"<w:styles {namespace}>{styles}</w:styles>",
            }
        )

    return write_docx


@pytest.fixture(scope="session")
def make_xlsx():
    """Each keyword is a sheet, as {cell reference: value}. A tuple is a date's serial number."""

    def format_row(reference, value):
        match value:
            case str():
                content = f't="inlineStr"><is><t>{value}</t></is>'
            case (serial_number,):
                content = f's="1"><v>{serial_number}</v>'
            case _:
                content = f"><v>{value}</v>"
        return f'<row><c r="{reference}" {content}</c></row>'

    def write_xlsx(*, hidden=(), **sheets):
        entries = "".join(
            f'<sheet name="{name}" r:id="r{index}" state="{"hidden" if name in hidden else "visible"}"/>'
            for index, name in enumerate(sheets)
        )
        namespace = f'xmlns:r="{RELATIONSHIPS}"'
        members = {
            "_rels/.rels": format_relationships(("officeDocument", "xl/workbook.xml")),
            "xl/workbook.xml": f"<workbook {namespace}><sheets>{entries}</sheets></workbook>",
            "xl/_rels/workbook.xml.rels": format_relationships(
                *(("worksheet", f"worksheets/{name}.xml") for name in sheets)
            ),
            "xl/styles.xml": DATE_STYLES,
        }
        for name, cells in sheets.items():
            rows = "".join(format_row(*cell) for cell in cells.items())
            members[f"xl/worksheets/{name}.xml"] = f"<worksheet><sheetData>{rows}</sheetData></worksheet>"
        return write_archive(members)

    return write_xlsx
