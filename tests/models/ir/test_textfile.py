"""Text comes out as it was typed, also where a guess from its letters would go astray."""

import pytest

from strideproof.models.ir.errors import InputError
from strideproof.models.ir.textfile import read_text

UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
TEXTS = {
    "{}": [],
    "jobs=2\n": [],
    "# coding: latin-1\n# 索引\n": ["gbk"],
    '{"title": "€5"}': ["cp1252"],
    '{"title": "café, 3 µs"}': ["cp1252"],
    "name,op\n①,Gather\n": ["gbk"],
    "用例\nname,op\n": ["gbk"],
    "# индекс\njobs = 2\n": ["gbk"],
    "# " + "★☆" * 20 + "\n" + "jobs = 2\n" * 9: ["gbk"],
    "#" * 300 + "\n": [],
    '{"a": [' + "1, " * 2000 + '1], "title": "中文"}': ["gbk"],
}


@pytest.mark.parametrize("text", TEXTS, ids=range(len(TEXTS)))
def test_every_encoding_reads_the_same(tmp_path, text):
    for encoding in UNICODE + TEXTS[text]:
        for ending in ("\n", "\r\n", "\r"):
            (tmp_path / "a").write_bytes(text.replace("\n", ending).encode(encoding))
            assert read_text(tmp_path / "a") == text, encoding


def test_bytes_that_are_no_text_are_refused_by_name(tmp_path):
    (tmp_path / "a.bin").write_bytes(b"\x81\xff\x81")
    with pytest.raises(InputError, match=r"a\.bin: .* save it as UTF-8"):
        read_text(tmp_path / "a.bin")
