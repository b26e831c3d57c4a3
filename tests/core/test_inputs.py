import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from swarmrun.errors import InputError
from swarmrun.inputs import read_tasks
from swarmrun.spec import Spec


def tasks(folder, uri, **options):
    spec = Spec.model_validate(
        {"inputs": [{"uri": uri, **options}], "workers": [{"name": "w", "handler": "a:b"}]}
    )
    return list(read_tasks(spec, folder))


def payloads(folder, name, content, **options):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return [task.problem or json.loads(task.payload) for task in tasks(folder, name, **options)]


cells = st.text(st.sampled_from('ab0 ,;"\t\n\u2028é'), max_size=6)


@given(st.lists(cells, min_size=1, max_size=8), st.sampled_from(",;\t"), st.sampled_from(["\n", "\r\n"]))
def test_what_a_spreadsheet_saves_is_read_back_unchanged(tmp_path_factory, texts, delimiter, newline):
    rows, saved = [{"id": f"00{n}", "text": text, "end": "x"} for n, text in enumerate(texts)], io.StringIO()
    writer = csv.DictWriter(saved, list(rows[0]), delimiter=delimiter, lineterminator=newline)
    writer.writeheader()
    writer.writerows(rows)
    assert payloads(tmp_path_factory.mktemp("csv"), "a.CSV", "\ufeff" + saved.getvalue()) == rows


def test_a_quote_that_opens_a_tsv_cell_and_never_closes_is_an_ordinary_character(tmp_path):
    texts = ['"Open', "plain", 'closed"', '"Half" quoted', '"open again', "last"]
    content = "".join(f"{text}\t1\n" for text in texts)
    assert [row["text"] for row in payloads(tmp_path, "a.tsv", content, columns=["text", "label"])] == texts


def test_a_ragged_row_fails_alone_and_blank_rows_are_no_rows(tmp_path):
    assert payloads(tmp_path, "a.csv", "\na,b\n1,2\n,\n\n3,4,5\n6,7\n") == [
        {"a": "1", "b": "2"},
        "a.csv, line 6: expected 2 cells, found 3; quote any that holds ','",
        {"a": "6", "b": "7"},
    ]


def test_another_encoding_is_named_with_its_line_and_can_be_set(tmp_path):
    content = "a,b\n1,2\n3,café\n".encode("cp1252")
    with pytest.raises(InputError, match=r"a\.csv, line 3: this is not utf-8 text"):
        payloads(tmp_path, "a.csv", content)
    assert payloads(tmp_path, "a.csv", content, encoding="cp1252")[1]["b"] == "café"


def test_lines_can_be_tasks(tmp_path):
    assert payloads(tmp_path, "a.txt", "one\r\n\r\ntwo", format="lines") == [{"text": "one"}, {"text": "two"}]


def test_a_folder_gives_its_text_files_and_nothing_hidden_binary_or_outside(tmp_path):
    for name in [
        "docs/a.py",
        "docs/sub/b.csv",
        "docs/.env",
        "docs/.git/c",
        "docs/out/audit/commits/1",
        "secret",
    ]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("text")
    (tmp_path / "docs/picture.png").write_bytes(b"\x89PNG\0")
    (tmp_path / "docs/link").symlink_to(tmp_path / "secret")
    assert [json.loads(task.payload) for task in tasks(tmp_path, "docs")] == [
        {"path": "docs/a.py", "text": "text"},
        {"path": "docs/sub/b.csv", "text": "text"},
    ]


def test_a_glob_reads_each_file_by_its_suffix_in_a_fixed_order(tmp_path):
    (tmp_path / "b.jsonl").write_text('{"id": 7}\n\n{"id": ""}\n')
    (tmp_path / "a.csv").write_text("id\n007\n")
    assert [task.id for task in tasks(tmp_path, "*", idField="id")] == ["007", "7", "b.jsonl:3"]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("a,b\n", {}, "has no usable rows"),
        ("a,a\n1,2\n", {}, "two columns are named 'a'"),
        ("ID,b\n1,2\n", {"idField": "id"}, "idField names 'id', which no row has: did you mean 'ID'"),
    ],
)
def test_an_input_that_cannot_be_what_was_meant_is_refused(tmp_path, content, options, message):
    with pytest.raises(InputError, match=message):
        payloads(tmp_path, "a.csv", content, **options)
