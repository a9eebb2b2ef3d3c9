"""One loader a format, chosen by a file's first bytes. Each imports its library only when it is needed."""

import re

from spotcast.app.files.tables.sheet import Sheet
from spotcast.model.errors import InputError, quote

# Among more encodings than these, a few headers are too little to tell one from another.
_USUAL = ["utf-8", "utf-8-sig", "utf-16", "cp1252", "gb18030"]
_REFUSED = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel workbook; save it as xlsx or CSV",
    b"\x1f\x8b": "compressed; unpack it first",
    b"%PDF": "a PDF; export the table as CSV or xlsx",
}


def load_sheets(source: str, contents: bytes, encoding: str | None) -> list[Sheet]:
    for magic, kind in _REFUSED.items():
        if contents.startswith(magic):
            raise InputError(source, f"it is {kind}")
    if contents.startswith(b"PAR1"):
        from spotcast.app.files.formats.parquet import load_parquet

        return [load_parquet(source, contents)]
    if contents.startswith(b"PK\x03\x04"):
        from spotcast.app.files.formats.workbook import load_workbook

        return load_workbook(source, contents)

    text = _decode(source, contents, encoding)
    if re.match(r"\s*<", text):
        from spotcast.app.files.formats.entsoe import load_entsoe

        return [load_entsoe(source, text)]
    if re.match(r"\s*(\{|\[\s*[\[{\]])", text):
        from spotcast.app.files.formats.json_tables import load_json

        return load_json(source, text)
    from spotcast.app.files.formats.delimited import load_delimited

    return [load_delimited(source, text)]


def _decode(source: str, contents: bytes, encoding: str | None) -> str:
    import chardet

    name = encoding or chardet.detect(contents, include_encodings=_USUAL)["encoding"] or "utf-8"
    try:
        return contents.decode(name, "strict" if encoding else "replace").removeprefix("\ufeff")
    except LookupError:
        raise InputError("encoding", f"expected a name such as cp932, found {quote(name)}") from None
    except ValueError:
        raise InputError(source, f"it is not text in {quote(name)}; check `encoding`") from None
