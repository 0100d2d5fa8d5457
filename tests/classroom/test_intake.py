"""Whose files are whose, and what is refused before it is read."""

import contextlib
import io
import json
import sys
import zipfile

import pytest

import tilelab as tl
from tilelab.classroom.intake import download, notebooks
from tilelab.classroom.intake.download import File, files_in
from tilelab.classroom.intake.naming import by_student


def notebook(source="def f(): pass", **metadata):
    return json.dumps({"cells": [{"cell_type": "code", "source": source}], "metadata": metadata})


def zipped(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def sorted_out(files, exercises=("f",)):
    data = {name: x if isinstance(x, bytes) else x.encode() for name, x in files.items()}
    found = [File((name,), len(x), lambda x=x: x) for name, x in data.items()]
    return notebooks.sort_out(found, "mine", exercises)


LAYOUTS = {
    "canvas": {
        "itoken_11_901_02_tiled_matmul.ipynb": "itoken_11",
        "itoken_11_902_10_loops-1.ipynb": "itoken_11",
        "núñezana_LATE_12_903_lab [2].ipynb": "núñezana_12",
        "de_la_cruzjo_13_904_a.ipynb": "de_la_cruzjo_13",
        "ngli_14_text.html": "ngli_14",
        "LATE_anon_a1B2c_905_lab.ipynb": "anon_a1B2c",
    },
    "moodle": {
        "Ken Ito_31_assignsubmission_file/lab.ipynb": "Ken Ito_31",
        "Ken Ito_31_assignsubmission_onlinetext/onlinetext.html": "Ken Ito_31",
        "Ken Ito_32_assignsubmission_file_/deep/x_1_2_lab.ipynb": "Ken Ito_32",
        "Participant_33_assignsubmission_file_lab.ipynb": "Participant_33",
    },
    "moodle, alone": {
        "Ken Ito_31_assignsubmission_file/a.ipynb": "Ken Ito_31",
        "Ken Ito_31_assignsubmission_file/b.ipynb": "Ken Ito_31",
    },
    "a file each": {"k.ito.ipynb": "k.ito", "k.ito.pdf": "k.ito", "ng.ipynb.txt": "ng"},
    "numbers that are not Canvas's": {
        "hw_1_2_ito.ipynb": "hw_1_2_ito",
        "hw_1_2_ng.ipynb": "hw_1_2_ng",
    },
    "a folder each, wrapped": {"all/week/ito/lab.ipynb": "ito", "all/week/ng/x/lab.ipynb": "ng"},
    "one folder": {"all/ito/lab.ipynb": "ito"},
}
LITTER = ["__MACOSX/._a.ipynb", ".DS_Store", ".ipynb_checkpoints/a-checkpoint.ipynb"]


@pytest.mark.parametrize("form", ["folder", "zip"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_file_finds_its_student(tmp_path, layout, form):
    files = dict.fromkeys([*LAYOUTS[layout], *LITTER], "")
    path = tmp_path / "download"
    if form == "zip":
        path.write_bytes(zipped(files))
    else:
        for name in files:
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            (path / name).touch()
    with files_in(path) as found:
        owners = {x.name: str(one) for one, own in by_student(found).items() for x in own}
    assert owners == LAYOUTS[layout]


def test_no_entry_of_a_zip_becomes_a_path(tmp_path):
    (tmp_path / "in").mkdir()
    path = tmp_path / "in/all.zip"
    path.write_bytes(zipped({"../up.ipynb": "1", f"{tmp_path}/abs": "2", "..\\win.ipynb": "3"}))
    with files_in(path) as found:
        assert sorted(one.read() for one in found) == [b"1", b"2", b"3"]
        assert not any(".." in one.parts for one in found)
    assert sorted(tmp_path.rglob("*")) == [tmp_path / "in", path]


def test_a_link_is_not_followed(tmp_path):
    (tmp_path / "ito.ipynb").write_text(notebook())
    with contextlib.suppress(OSError):
        (tmp_path / "ng.ipynb").symlink_to(tmp_path / "ito.ipynb")
    if sys.platform == "win32" and not (tmp_path / "ng.ipynb").is_symlink():
        pytest.skip("Windows lets only some users make links, and Wine nobody")
    with files_in(tmp_path) as found:
        assert notebooks.sort_out(found[1:], "mine", ["f"]).damaged == [
            "ng.ipynb cannot be read: it is a link or a device, and not a file"
        ]


@pytest.mark.parametrize(
    ("limit", "words"), [("MOST_FILES", "holds 3 files"), ("LARGEST_ARCHIVE", "unpacks to 3 B")]
)
def test_an_archive_past_a_limit_is_refused(tmp_path, monkeypatch, limit, words):
    monkeypatch.setattr(download, limit, 2)
    (tmp_path / "all.zip").write_bytes(zipped(dict.fromkeys("abc", "x")))
    with pytest.raises(tl.TileError, match=words), files_in(tmp_path / "all.zip"):
        pass


def test_half_a_download_is_refused(tmp_path):
    (tmp_path / "all.zip").write_bytes(zipped({"a": "x"})[:-30])
    with pytest.raises(tl.TileError, match="not a whole zip"), files_in(tmp_path / "all.zip"):
        pass


def test_a_file_past_the_limit_is_not_read():
    huge = File(("a.ipynb",), 2**30, lambda: pytest.fail("it was read"))
    (why,) = notebooks.sort_out([huge], "mine", ["f"]).damaged
    assert why == "a.ipynb is 1 GiB, and the limit is 64 MiB; clear its outputs"


def test_a_students_own_zip_is_opened():
    found = sorted_out({"work.zip": zipped({"x/lab.ipynb": notebook()}), "copy": notebook()})
    assert found.notebooks == [("work.zip/x/lab.ipynb", {1: "def f(): pass"})]


def test_a_students_zip_that_cannot_be_opened_is_damaged(monkeypatch):
    monkeypatch.setattr(notebooks, "MOST_ZIPPED", 1)
    whole = zipped({"a": "x", "b": "y"})
    assert sorted_out({"half.zip": whole[:-30], "many.zip": whole}).damaged == [
        "half.zip is not a whole zip",
        "many.zip holds 2 files, and the limit is 1",
    ]


def test_a_large_file_in_a_students_zip_does_not_hide_the_notebook(monkeypatch):
    for module in (download, notebooks):
        monkeypatch.setattr(module, "LARGEST_FILE", 1000)
    files = {"data.csv": "0" * 1001, "draft.ipynb": " " * 1001, "lab.ipynb": notebook()}
    found = sorted_out({"work.zip": zipped(files)})
    assert [one.file for one in found.notebooks] == ["work.zip/lab.ipynb"]
    assert [why.split(" is ")[0] for why in found.damaged] == ["work.zip/draft.ipynb"]
    assert found.other == ["work.zip/data.csv is not a notebook"]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("[" * 10**5, "is not a notebook"),
        ('{"cells": 3}', "is not a notebook of format 4"),
        ('{"cells": [3]}', "is damaged in cell 1"),
        (notebook([1]), "is damaged in cell 1"),
        (notebook("#" * 2**20), "has 1 MiB of code"),
    ],
    ids=range(5),
)
def test_what_cannot_be_read_says_why(content, words):
    (why,) = sorted_out({"a.ipynb": content}).damaged
    assert words in why


@pytest.mark.parametrize(
    ("content", "belongs"),
    [
        (notebook("", tilelab={"lab": "mine"}), True),
        (notebook("def f(): ...\ndef g(): ...\nKernelCheck('x')"), True),
        (notebook("def f(): ...", tilelab={"lab": "other"}), False),
        (notebook("def f(): ..."), True),
        (notebook("def f(): ...\ncheck(KernelCheck(\n'x'))"), False),
        (notebook("print(1)", tilelab=3), False),
    ],
    ids=range(6),
)
def test_which_lab_a_notebook_is(content, belongs):
    found = sorted_out({"a.ipynb": content}, exercises="fgh")
    assert (len(found.notebooks), len(found.other)) == (belongs, not belongs)


def test_another_labs_notebook_is_not_scored_for_having_the_same_functions():
    found = sorted_out({"a.ipynb": notebook(tilelab={"lab": "last_year"})})
    assert found.notebooks == []
    assert "it is last_year, and this is mine" in found.damaged[0]
