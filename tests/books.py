"""Books, as their makers' tools write them."""

import io
import zipfile

import av
import numpy as np

CONTAINER = """<container xmlns="urn:oasis:names:tc:opendocument:xmlns:container">
<rootfiles><rootfile full-path="OEBPS/book.opf"/></rootfiles></container>"""
PACKAGE = """<?xml version="1.0"?>
<package xmlns="http://www.idpf.org/2007/opf" xmlns:dc="http://purl.org/dc/elements/1.1/">
<metadata><dc:title>Ọjà &amp; River</dc:title><dc:creator>Ada Obi</dc:creator>
<meta name="cover" content="art"/></metadata>
<manifest>{contents}
<item id="notes" href="text/notes.xhtml" media-type="application/xhtml+xml"/>
<item id="second" href="text/a.xhtml" media-type="application/xhtml+xml"/>
<item id="first" href="text/z%20z.xhtml" media-type="application/xhtml+xml"/>
<item id="art" href="art.png" media-type="image/png"/></manifest>
<spine><itemref idref="notes" linear="no"/><itemref idref="first"/><itemref idref="second"/></spine>
</package>"""
ENTRIES = {"One": "text/z%20z.xhtml", "Two / 2": "text/a.xhtml", "Three": "text/a.xhtml#three"}
PAGES = {
    "z z": '<h1>I</h1><p>The <i>first</i>&nbsp;page<span epub:type="pagebreak">7</span> ends.</p>',
    "a": '<h1>Two</h1><p>It cost $5.</p><a id="three"/><h1>Three</h1><p>The end.</p>',
    "notes": "<p>A note.</p>",
}
CHAPTERS = {
    "One": ["I", "The first page ends."],
    "Two / 2": ["Two", "It cost $5."],
    "Three": ["Three", "The end.", "A note."],
}


def picture(codec="png", pixels="rgb24"):
    encoder = av.CodecContext.create(codec, "w")
    encoder.width, encoder.height, encoder.pix_fmt = 16, 16, pixels
    frame = av.VideoFrame.from_ndarray(np.full((16, 16, 3), 90, np.uint8), format="rgb24")
    return b"".join(map(bytes, encoder.encode(frame)))


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, contents in files.items():
            if contents is not None:
                archive.writestr(name, contents)
    return buffer.getvalue()


def page(body):
    head = '<?xml version="1.0" encoding="UTF-8"?><html><head><title/></head>'
    return f"{head}<body>{body}</body></html>"


def epub(version=3, changes=None):
    """`changes` replaces files, or with None removes them."""
    if version == 3:
        item = '<item id="toc" href="toc" properties="nav" media-type="application/xhtml+xml"/>'
        links = "".join(f'<li><a href="{to}">{title}</a></li>' for title, to in ENTRIES.items())
        contents = page(f'<nav epub:type="toc"><ol>{links}</ol></nav>')
    else:
        item = '<item id="toc" href="toc" media-type="application/x-dtbncx+xml"/>'
        points = "".join(
            f'<navPoint><navLabel><text>{title}</text></navLabel><content src="{to}"/></navPoint>'
            for title, to in ENTRIES.items()
        )
        contents = (
            f'<ncx xmlns="http://www.daisy.org/z3986/2005/ncx/"><navMap>{points}</navMap></ncx>'
        )
    files = {
        "mimetype": "application/epub+zip",
        "META-INF/container.xml": CONTAINER,
        "OEBPS/book.opf": PACKAGE.format(contents=item),
        "OEBPS/toc": contents,
        "OEBPS/art.png": picture(),
        **{f"OEBPS/text/{name}.xhtml": page(body) for name, body in PAGES.items()},
    }
    return zipped(files | (changes or {}))
