"""Which files an input attaches, and which it may not."""

import base64
import gzip
import json
from hashlib import sha256

import boto3
import pytest

from swarmrun.errors import InputError
from swarmrun.inputs import read_tasks, uploads
from swarmrun.inputs.reading import InputReader
from swarmrun.launch.draft import draft_manifest
from swarmrun.spec import Spec
from swarmrun.storage.attachment_folder import AttachmentFolder
from tests.support.documents import pdf
from tests.support.inputs import save, tasks
from tests.support.media import image, scan

PICTURE = image()
HASH = sha256(PICTURE).hexdigest()


def attached(found):
    return {task.id: task.problem or json.loads(task.payload).get("_attached") for task in found}


def spec(prompt="{{ scan | attach }}", examples=None, **source):
    return Spec.model_validate(
        {
            "inputs": [source],
            "workers": [{"name": "w", "prompt": prompt, "examples": examples}],
            "models": [{"name": "m", "model": "m"}],
            "budget": {"tokens": 1},
        }
    )


def naming(folder, value):
    save(folder, {"in/rows.jsonl": json.dumps({"scan": value})})
    (task,) = read_tasks(spec(uri="in/rows.jsonl"), folder)
    return task


@pytest.mark.parametrize("uri", ["a.png", "*.png"])
def test_naming_images_attaches_them(tmp_path, uri):
    save(tmp_path, {"a.png": PICTURE})
    assert attached(tasks(tmp_path, uri)) == {"a.png": {"a.png": HASH}}


def test_a_named_pdf_is_attached_only_if_it_is_a_scan(tmp_path):
    save(tmp_path, {"scan.pdf": (content := scan(2)), "text.pdf": pdf(["Some words"])})
    assert attached(tasks(tmp_path, "scan.pdf")) == {"scan.pdf": {"scan.pdf": sha256(content).hexdigest()}}
    assert attached(tasks(tmp_path, "text.pdf")) == {"text.pdf": None}


@pytest.mark.parametrize("uri", ["in", "in/*"])
def test_images_among_other_files_are_attached_only_on_request(tmp_path, uri):
    save(tmp_path / "in", {"a.png": PICTURE, "b.txt": "words"})
    assert attached(tasks(tmp_path, uri)) == {"in/b.txt": None}
    wanted = {"in/a.png": {"in/a.png": HASH}, "in/b.txt": None}
    assert attached(tasks(tmp_path, uri, attach=True)) == wanted
    assert (
        attached(read_tasks(spec("{{ path | attach }}", uri=uri), tmp_path))["in/a.png"] == wanted["in/a.png"]
    )


@pytest.mark.parametrize("content", [scan(), PICTURE], ids=["scan", "image"])
def test_a_folder_of_nothing_else_suggests_attach(tmp_path, content):
    save(tmp_path / "in", {"a.png" if content is PICTURE else "a.pdf": content})
    with pytest.raises(InputError, match="attach"):
        tasks(tmp_path, "in")


@pytest.mark.parametrize("name", ["../out.png", "{}/out.png", "link.png", ".hidden/a.png", "x/../../out.png"])
def test_a_row_cannot_attach_what_is_hidden_or_outside_its_folder(tmp_path, name):
    save(tmp_path, {"out.png": PICTURE, "in/.hidden/a.png": PICTURE})
    (tmp_path / "in/link.png").symlink_to(tmp_path / "out.png")
    task = naming(tmp_path, name.format(tmp_path))
    assert "is hidden, or is not below" in task.problem and HASH not in task.payload


@pytest.mark.parametrize(
    ("value", "problem"), [("b.png", "no such file"), ("", "is empty"), (7, "not 7"), ("a\0", "no such file")]
)
def test_a_bad_name_fails_its_row(tmp_path, value, problem):
    assert problem in naming(tmp_path, value).problem


@pytest.mark.parametrize("prefix", ["", "data:image/png;base64,"])
@pytest.mark.parametrize("content", [PICTURE, image(kind="JPEG"), image(900, 900, "BMP")], ids=len)
def test_bytes_in_a_row_give_way_to_their_hash(tmp_path, prefix, content):
    name = f"sha256:{sha256(content).hexdigest()}"
    task = naming(tmp_path, prefix + base64.b64encode(content).decode())
    assert json.loads(task.payload) == {"scan": name, "_attached": {name: name[7:]}}


def test_a_compressed_file_is_kept_unpacked(tmp_path):
    save(tmp_path, {"a.png.gz": gzip.compress(PICTURE)})
    list(
        read_tasks(spec("{{ path }}", uri="a.png.gz"), tmp_path, files=(files := AttachmentFolder(tmp_path)))
    )
    assert files.read(HASH) == PICTURE


def test_an_upload_carries_the_files(tmp_path, monkeypatch):
    save(tmp_path, {"in/a.png": PICTURE, "uploads/.keep": ""})
    monkeypatch.setattr(uploads, "UPLOADS_FOLDER", str(tmp_path / "uploads"))
    here, there = AttachmentFolder(tmp_path / "here"), AttachmentFolder(tmp_path / "there")
    local = spec("{{ path }}", uri="in", attach=True)
    packs = [
        uploads.pack(InputReader(local, 0, tmp_path, files=here).tasks, tmp_path / "uploads", here)
        for _ in "ab"
    ]
    assert packs[0] == packs[1]
    (tmp_path / "in/a.png").unlink()
    uploaded = spec("{{ path }}", uri="in", attach=True, upload=packs[0].name)
    assert attached(read_tasks(uploaded, tmp_path, files=there)) == {"in/a.png": {"in/a.png": HASH}}
    assert there.read(HASH) == PICTURE


@pytest.mark.parametrize(
    "prompt", ["{{ a | attach | upper }}", "{% set b = a | attach %}{{ b }}", "{{ 'x' ~ a | attach }}"]
)
def test_attach_must_come_last(prompt):
    with pytest.raises(ValueError, match="attach must come last"):
        spec(prompt, uri="a")


def test_examples_cannot_attach():
    with pytest.raises(ValueError, match="examples cannot attach"):
        spec(examples=[{"input": {"scan": "a.png"}, "output": "b"}], uri="a")


def test_a_table_in_a_bucket_attaches_the_objects_below_its_folder(tmp_path, bucket):
    rows = "scan\nx/a.png\n../out.png\nmissing.png\n"
    for key, content in {"in/t.csv": rows.encode(), "in/x/a.png": PICTURE, "out.png": PICTURE}.items():
        boto3.client("s3").put_object(Bucket=bucket.removeprefix("s3://"), Key=key, Body=content)
    files = AttachmentFolder(tmp_path)
    good, outside, missing = attached(
        read_tasks(spec(uri=f"{bucket}/in/t.csv"), tmp_path, files=files)
    ).values()
    assert (good, files.read(HASH)) == ({"x/a.png": HASH}, PICTURE)
    assert "is not below" in outside and "no such file" in missing
    whole = f"{bucket}/in/x/a.png"
    assert attached(tasks(tmp_path, f"{bucket}/in/x", attach=True)) == {whole: {whole: HASH}}


@pytest.mark.parametrize(
    ("uri", "options", "message"),
    [
        ("t.csv", {"attach": True}, r"write \{\{ field \| attach"),
        ("*.csv", {"attach": True}, r"write \{\{ field \| attach"),
        ("a.png", {"attach": True, "format": "pdf"}, "attach excludes format"),
        ("a.png", {"attach": False}, "is an image"),
        ("t.csv", {"attachFields": ["scna"]}, "did you mean 'scan'"),
    ],
)
def test_a_setting_that_would_attach_nothing_is_refused(tmp_path, uri, options, message):
    save(tmp_path, {"t.csv": "scan\na.png\n", "a.png": PICTURE})
    with pytest.raises((InputError, ValueError), match=message):
        tasks(tmp_path, uri, **options)


def test_a_drafted_manifest_fits_the_images(tmp_path):
    save(tmp_path, {"in/a.png": PICTURE})
    draft = draft_manifest(str(tmp_path / "in"), tmp_path, {"attach": True})
    assert "attach: true" in draft and "_attached" not in draft


def test_a_row_that_names_too_many_images_fails_before_any_is_looked_for(swarm):
    swarm.worker["prompt"] = "{{ scans | attach }}"
    swarm.rows([{"id": "many", "scans": [f"{n}.png" for n in range(101)]}])
    swarm.run()
    assert "at most 100 images" in swarm.records("failed")["many"]["error"]["message"]
