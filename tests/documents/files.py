"""Small books in each format, written by none of the libraries that read them."""

import io
import zipfile
import zlib

PNG = bytes.fromhex(
    "89504e470d0a1a0a0000000d49484452000000010000000108000000003a7e9b55"
    "0000000a49444154789c636800000082008177cd72b60000000049454e44ae426082"
)
WORD = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"


def zipped(parts, method=zipfile.ZIP_DEFLATED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method, compresslevel=1) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return file.getvalue()


def xhtml(body):
    return (
        '<?xml version="1.0" encoding="utf-8"?><html xmlns="http://www.w3.org/1999/xhtml" '
        f'xmlns:epub="http://www.idpf.org/2007/ops"><head><title/><script src="a.js"/></head><body>{body}</body></html>'
    )


def epub(pages, contents=(), *, version=3, parts=None, aside=()):
    """`pages` maps names to bodies in reading order. `contents` holds (title, link, *inner entries)."""

    def nav(entries):
        items = (f'<li><a href="{link}">{title}</a>{nav(inner)}</li>' for title, link, *inner in entries)
        return f"<ol>{''.join(items)}</ol>" if entries else ""

    def ncx(entries):
        return "".join(
            f'<navPoint><navLabel><text>{title}</text></navLabel><content src="{link}"/>{ncx(inner)}</navPoint>'
            for title, link, *inner in entries
        )

    manifest = [
        f'<item id="{name}" href="{name.replace(" ", "%20")}" media-type="application/xhtml+xml"/>'
        for name in sorted(pages)
    ]
    spine = "".join(f'<itemref idref="{name}" linear="{"no" if name in aside else "yes"}"/>' for name in pages)
    files = {f"OPS/{name}": xhtml(pages[name]) for name in sorted(pages)}
    if version == 3:
        manifest += [
            '<item id="nav" href="nav.xhtml" properties="nav"/>',
            '<item id="art" href="art/cover.png" properties="cover-image"/>',
        ]
        files["OPS/nav.xhtml"] = xhtml(f'<nav epub:type="toc">{nav(contents)}</nav>')
        metadata = '<dc:creator id="i">Ivo Ink</dc:creator><meta refines="#i" property="role">ill</meta>'
    else:
        manifest += [
            '<item id="ncx" href="toc.ncx" media-type="application/x-dtbncx+xml"/>',
            '<item id="art" href="art/cover.png"/>',
        ]
        files["OPS/toc.ncx"] = (
            f'<ncx xmlns="http://www.daisy.org/z3986/2005/ncx/"><navMap>{ncx(contents)}</navMap></ncx>'
        )
        metadata = '<dc:creator opf:role="ill">Ivo Ink</dc:creator><meta name="cover" content="art"/>'
    package = (
        '<package xmlns="http://www.idpf.org/2007/opf" xmlns:opf="http://www.idpf.org/2007/opf" '
        'xmlns:dc="http://purl.org/dc/elements/1.1/"><metadata><dc:title>The Tide</dc:title>'
        f"<dc:creator>Zoë Marsh</dc:creator><dc:language>en-GB</dc:language>{metadata}</metadata>"
        f"<manifest>{''.join(manifest)}</manifest><spine>{spine}</spine></package>"
    )
    container = '<container><rootfiles><rootfile full-path="OPS/book.opf"/></rootfiles></container>'
    files |= {"META-INF/container.xml": container, "OPS/book.opf": package, "OPS/art/cover.png": PNG} | (parts or {})
    return zipped({"mimetype": "application/epub+zip"} | {name: file for name, file in files.items() if file})


def docx(body, styles="", parts=None):
    files = {
        "word/document.xml": f'<w:document xmlns:w="{WORD}"><w:body>{body}</w:body></w:document>',
        "word/styles.xml": f'<w:styles xmlns:w="{WORD}">{styles}</w:styles>',
    }
    return zipped(files | (parts or {}))


def word_run(text, look=""):
    return f"<w:r><w:rPr>{look}</w:rPr><w:t>{text}</w:t></w:r>"


def word_paragraph(content, style="Normal"):
    runs = content if content.startswith("<") else word_run(content)
    return f'<w:p><w:pPr><w:pStyle w:val="{style}"/></w:pPr>{runs}</w:p>'


def drawn(text, y, x=72, size=10):
    """A line in Courier, whose letters are 0.6 of its size wide."""
    return f"BT /F {size} Tf {x} {y} Td ({text}) Tj ET\n"


def column(lines, y=700, x=72):
    """Lines 12 points apart. Leading spaces indent one."""
    return "".join(
        drawn(line.lstrip(), y - 12 * row, x + 6 * (len(line) - len(line.lstrip())))
        for row, line in enumerate(lines)
        if line
    )


SCAN = "q 612 0 0 792 0 0 cm BI /W 1 /H 1 /CS /G /BPC 8 ID \x7f EI Q\n"


def pdf(pages, bookmarks=(), trailer="", page_settings=""):
    """`pages` are content streams, and `bookmarks` are (title, page from 0, height)."""
    first_mark = 6 + 2 * len(pages)
    objects = [
        "<< /Type /Catalog /Pages 2 0 R /Outlines 5 0 R >>",
        f"<< /Type /Pages /Count {len(pages)} /Kids [{' '.join(f'{6 + 2 * n} 0 R' for n in range(len(pages)))}] >>",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Courier /Encoding /WinAnsiEncoding >>",
        "<< /Title (The Tide) /Author (Zoe Marsh) >>",
        f"<< /First {first_mark} 0 R >>" if bookmarks else "<< >>",
    ]
    for content in pages:
        stream = zlib.compress(content.encode("cp1252"), 1).decode("latin-1")
        objects += [
            f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Resources << /Font << /F 3 0 R >> >> "
            f"{page_settings} /Contents {len(objects) + 2} 0 R >>",
            f"<< /Length {len(stream)} /Filter /FlateDecode >>\nstream\n{stream}\nendstream",
        ]
    for index, (title, page, top) in enumerate(bookmarks, start=1):
        following = f"/Next {first_mark + index} 0 R" if index < len(bookmarks) else ""
        objects.append(f"<< /Title ({title}) /Parent 5 0 R {following} /Dest [{6 + 2 * page} 0 R /XYZ 0 {top} 0] >>")
    file, table = "%PDF-1.4\n", ""
    for number, source in enumerate(objects, start=1):
        table += f"{len(file):010} 00000 n \n"
        file += f"{number} 0 obj\n{source}\nendobj\n"
    count = len(objects) + 1
    ending = f"trailer << /Size {count} /Root 1 0 R /Info 4 0 R {trailer} >>\nstartxref\n{len(file)}\n%%EOF\n"
    return f"{file}xref\n0 {count}\n0000000000 65535 f \n{table}{ending}".encode("latin-1")


def paragraphs(document):
    return document.text.strip().split("\n\n")


def titles(document):
    return [chapter.title for chapter in document.chapters]
