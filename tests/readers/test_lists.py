import csv
import io
import json
import unicodedata

import openpyxl
import pandas as pd
import pytest
from helpers import write
from hypothesis import given
from hypothesis import strategies as st

from webcars_cli.choices import Role
from webcars_cli.errors import InputError
from webcars_cli.readers.categories import read_categories
from webcars_cli.readers.datasets import Request, read_dataset
from webcars_cli.readers.judgements import read_judgements
from webcars_cli.records import Category

NAMES = ["Citroën 2CV", "Paris, France", "911", "NA"]
LIST = "\n".join(NAMES)


def listed(table):
    return read_dataset(table, Request(table.parent / "workspace", Role.TRAIN)).listed


def names_in(path):
    return [category.name for category in read_categories([path])]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize(
    "saved",
    [
        LIST.encode(),
        LIST.encode("utf-8-sig"),
        LIST.encode("utf-16"),
        LIST.encode("cp1252"),
        LIST.replace("\n", "\r\n\r\n").encode(),
        LIST.replace("\n", "\r").encode(),
        LIST.replace("ë", "e\u0308").replace("\n", " \t\n").encode(),
        f"# cars\n{LIST}\n911".encode(),
        f"Category\n{LIST}".encode(),
        f"Categories\n{LIST}".encode(),
        f"My list of cars\nname\n{LIST}".encode(),
        f"Spring 2027\n\nCategory\n{LIST}".encode(),
        f"Cars to find:\n{LIST}".encode(),
        "".join(f"{number}. {name}\n" for number, name in enumerate(NAMES, 1)).encode(),
        ("Here they are\n" + "".join(f"{number}) **{name}**\n" for number, name in enumerate(NAMES, 1))).encode(),
        "".join(f"{number}\t{name}\n" for number, name in enumerate(NAMES)).encode(),
        "".join(f"\u2022 {name}\n" for name in NAMES).encode("cp1252"),
        "".join(f"- {name}\n" for name in NAMES).encode(),
        "".join(f"{number} {name}\n" for number, name in enumerate(NAMES)).encode(),
        "".join(f"- [ ] **{name}** - a note\n" for name in NAMES).encode(),
        "".join(f"n0144076{number} {name}\n" for number, name in enumerate(NAMES)).encode(),
        repr(NAMES).encode(),
        json.dumps(NAMES, indent=1).encode(),
        json.dumps(dict(enumerate(NAMES))).encode(),
        json.dumps({name: number for number, name in enumerate(NAMES)}).encode(),
        ("| Name | Notes |\n|---|---|\n" + "".join(f"| {name} | |\n" for name in NAMES)).encode(),
        ("name, query\n" + "".join(f'"{name}", x\n' for name in NAMES)).encode(),
        ("sep=;\n;Label\n" + "".join(f"{number};{name}\n" for number, name in enumerate(NAMES))).encode(),
        f"```text\n{LIST}\n```".encode(),
        'Citroën 2CV,,\n"Paris, France",,\n,,\n911,,\nNA,,'.encode(),
        'My list;\n;\n"CATEGORY";Notes\nCitroën 2CV;x\nParis, France;\n;\n911\nNA;'.encode(),
        "id\tcategory\n1\tCitroën 2CV\n2\tParis, France\n3\t911\n4\tNA\n".encode("utf-16"),
    ],
)
def test_a_list_reads_the_same_however_it_was_saved(tmp_path, saved):
    assert [category.name for category in read_categories([write(tmp_path / "names.txt", saved)])] == NAMES


@pytest.mark.parametrize(
    "names",
    [
        ["Audi", "BMW", "Ford", "Category", "Volvo"],
        ["bottle", "label", "cap"],
        ["1. FC Köln", "Ajax", "Benfica"],
        ["1 Series", "2 Series", "3 Series"],
        ["1.6 TDI", "2.0 TDI"],
        ["table", "chair"],
    ],
)
def test_names_that_look_like_a_header_or_a_number_are_names(tmp_path, names):
    assert names_in(write(tmp_path / "names.txt", "\n".join(names))) == names


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *(("丰田", "gbk"), ("Жигули", "cp1251"), ("トヨタ\nホンダ", "shift_jis"), ("현대\n기아", "cp949")),
        *(("Škoda\nŻuk\nŁódź", "cp1250"), ("crème brûlée\ncafé", "mac-roman"), ("Citroën", "utf-16-le")),
        *(("Käfer\nGolf", "cp1252"), ("Öl", "cp1252"), ("fox\n" * 99_999 + "Citroën", "utf-8")),
    ],
    ids=lambda value: value[-10:],
)
def test_a_list_in_a_local_encoding_gives_its_names(tmp_path, text, encoding):
    assert names_in(write(tmp_path / "names.txt", text.encode(encoding))) == list(dict.fromkeys(text.split("\n")))


def test_a_workbook_reads_as_its_csv_would(tmp_path):
    cells = [["Citroën 2CV"], ["Paris, France"], [], [911], ["NA"]]
    assert names_in(workbook(tmp_path / "a.xlsx", one=cells, hidden=[["fox"]])) == NAMES
    titled = [["My cars"], [], [None, "Category", "Query"], *([None, *row] for row in cells)]
    assert names_in(workbook(tmp_path / "b.xlsx", notes=[["Read me"]], cars=titled)) == NAMES
    with pytest.raises(InputError, match=r"several sheets.*one, two"):
        names_in(workbook(tmp_path / "c.xlsx", one=cells, two=cells))
    with pytest.raises(InputError, match="as a workbook"):
        names_in(write(tmp_path / "d.xlsx", (tmp_path / "a.xlsx").read_bytes()[:500]))
    by_sheet = workbook(
        tmp_path / "e.xlsx", **{name: [["File name", "Label"], [f"{name}.jpg", 7]] for name in ("Train", "Valid")}
    )
    assert [(row.category, row.split) for row in listed(by_sheet)] == [("7", "train"), ("7", "val")]


def test_an_open_document_sheet_is_read(tmp_path):
    pd.DataFrame({"Label": [*NAMES[:2], 911, "NA"]}).to_excel(tmp_path / "a.ods")
    assert names_in(tmp_path / "a.ods") == NAMES


def test_a_merged_cell_holds_for_each_of_its_rows(tmp_path):
    book = openpyxl.load_workbook(
        workbook(path := tmp_path / "a.xlsx", one=[["category", "path"], ["fox", "a"], [None, "b"]])
    )
    book["one"].merge_cells("A2:A3")
    book.save(path)
    assert [row.category for row in listed(path)] == ["fox", "fox"]


@pytest.mark.parametrize(
    "table",
    [
        "path,label,split\na.jpg,fox,Validation",
        "class id,filepaths,labels,data set\n3,a.jpg,fox,valid",
        "file,label,is_valid\na.jpg,fox,True",
        "image,label,class,subset\na.jpg,3,fox,val",
        "name,file_name,class_name,split,fold\nx,a.jpg,fox,dev,2",
    ],
)
def test_a_table_of_pictures_may_name_its_columns_as_others_do(tmp_path, table):
    ((category, origin, *_),) = found = listed(write(tmp_path / "t.csv", table))
    assert (category, origin, found[0].split) == ("fox", str(tmp_path / "a.jpg"), "val")


def test_a_split_that_is_unknown_is_refused_and_folds_are_no_splits(tmp_path):
    with pytest.raises(InputError, match="line 3: the split 'spare'"):
        listed(write(tmp_path / "t.csv", "path,label,split\na,fox,train\nb,fox,spare"))
    assert listed(write(tmp_path / "t.csv", "path,label,split\na,fox,3"))[0].split is None


def test_a_path_is_found_in_the_unicode_form_and_letter_case_of_the_disk(tmp_path):
    on_disk = write(tmp_path / unicodedata.normalize("NFD", "Citroën/Méhari.JPG"), "")
    assert listed(write(tmp_path / "t.csv", "category,path\nfox,Citroën/Méhari.jpg"))[0].origin == str(on_disk)


def test_a_table_gives_queries_and_descriptions(tmp_path):
    table = write(tmp_path / "t.csv", "category,query,description\nfox,vulpes,a red fox\nfox,renard,\nowl,,\n")
    assert read_categories([table, "Ram C/V Cargo Van"]) == [
        Category("fox", ("vulpes", "renard"), "a red fox"),
        Category("owl", ("owl",)),
        Category("Ram C/V Cargo Van", ("Ram C/V Cargo Van",)),
    ]


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (b"", "found 0"),
        (b"fox,vulpes\nlabel,sticker\n", "no column is named 'category'"),
        (b"Audi\nCategory\nBMW\n", "may be a header under a title"),
        (b"{\\rtf1 fox}", "plain text"),
        (b"fox, owl, hare\n", "several names on one line"),
        (b"category,query\n,vulpes\n", "line 2: the category is empty"),
        (b"category,query\nParis, France,paris\n", "line 2: more cells"),
        (b"category,Category\na,b\n", "two columns"),
        (b'category,query\n"fox,a\nowl,b\n', "quotes"),
        (b"PK\x03\x04\x00\x00", "not a text file"),
        (b"fox\x1b[2J\n", "not text"),
        (b"x" * 300, "at most 250"),
    ],
)
def test_an_unusable_list_names_its_fault(tmp_path, saved, message):
    with pytest.raises(InputError, match=message):
        read_categories([write(tmp_path / "names.csv", saved)])


names = st.text(st.sampled_from("ab丰é,;\"'=<[ /"), min_size=1, max_size=8).map(lambda t: " ".join(f"x{t}".split()))


@given(st.lists(names, min_size=1, unique=True), st.sampled_from(",;\t|"), st.sampled_from(["utf-8", "utf-16"]))
def test_any_table_that_csv_writes_is_read_back(tmp_path_factory, categories, separator, encoding):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("Path", "Category"), *(("a.jpg", n) for n in categories)])
    table = write(tmp_path_factory.getbasetemp() / "table.csv", text.getvalue().encode(encoding))
    assert [candidate.category for candidate in listed(table)] == categories


def test_paths_start_at_the_table_and_may_have_windows_separators(tmp_path):
    table = write(tmp_path / "lists" / "t.csv", "category,path\nfox,..\\pictures\\a.jpg\n")
    assert listed(table)[0].origin == str(tmp_path / "pictures" / "a.jpg")


def test_verdicts_leave_out_the_empty_and_refuse_the_unclear(tmp_path):
    header = "url,category,verdict\n"
    truth = write(tmp_path / "t.csv", header + "http://x/a,fox,GOOD\nhttp://x/b,fox,unsure\nhttp://x/c,fox,0\nd,fox,")
    assert [(row.origin, row.good) for row in read_judgements(truth)] == [
        ("http://x/a", True),
        ("http://x/b", None),
        ("http://x/c", False),
    ]
    with pytest.raises(InputError, match="line 2: the verdict 'fine'"):
        read_judgements(write(truth, header + "http://x/a,fox,fine\n"))
    with pytest.raises(InputError, match=r"line 3: .* opposite"):
        read_judgements(write(truth, header + "http://x/a,fox,good\nhttp://x/a,fox,bad\n"))
