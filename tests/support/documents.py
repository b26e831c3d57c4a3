"""Small files of the binary formats."""

import io
import zipfile


def pdf(*pages):
    """Each page is its lines of text."""
    objects = ["<</Type/Catalog/Pages 2 0 R>>", "", "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>"]
    for lines in pages:
        drawing = "BT /F1 10 Tf 12 TL 40 760 Td " + " ".join(f"({line}) '" for line in lines) + " ET"
        objects.append(f"<</Length {len(drawing)}>>\nstream\n{drawing}\nendstream")
        objects.append(
            "<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Resources<</Font<</F1 3 0 R>>>>"
            f"/Contents {len(objects)} 0 R>>"
        )
    kids = " ".join(f"{number} 0 R" for number in range(5, len(objects) + 1, 2))
    objects[1] = f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]>>"
    content, offsets = io.StringIO(), []
    content.write("%PDF-1.4\n")
    for number, body in enumerate(objects, 1):
        offsets.append(f"{content.tell():010} 00000 n \n")
        content.write(f"{number} 0 obj\n{body}\nendobj\n")
    size, start = len(objects) + 1, content.tell()
    content.write(f"xref\n0 {size}\n0000000000 65535 f \n{''.join(offsets)}")
    content.write(f"trailer\n<</Size {size}/Root 1 0 R>>\nstartxref\n{start}\n%%EOF")
    return content.getvalue().encode()


def docx(body):
    formats, content = "http://schemas.openxmlformats.org", io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(
            "_rels/.rels",
            f'<Relationships xmlns="{formats}/package/2006/relationships"><Relationship Id="r1" Type='
            f'"{formats}/officeDocument/2006/relationships/officeDocument" Target="word/document.xml"/>'
            "</Relationships>",
        )
        archive.writestr(
            "word/document.xml",
            f'<w:document xmlns:w="{formats}/wordprocessingml/2006/main">'
            f"<w:body>{body}</w:body></w:document>",
        )
    return content.getvalue()


def workbook(sheets, formats={}):  # noqa: B006
    from openpyxl import Workbook

    book, content = Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        for cell, number_format in formats.items():
            sheet[cell].number_format = number_format
    book.save(content)
    return content.getvalue()


def parquet(columns, **options):
    import pyarrow.parquet

    content = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table(columns), content, **options)
    return content.getvalue()
