import csv
import io

import pytest
from helpers import write
from hypothesis import given
from hypothesis import strategies as st

from webcars_cli.errors import InputError
from webcars_cli.readers.categories import read_categories
from webcars_cli.readers.judgements import read_judgements
from webcars_cli.readers.local import read_listing
from webcars_cli.records import Category

NAMES = ["Citroën 2CV", "Paris, France", "911", "NA"]
LIST = "\n".join(NAMES)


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
        f"```text\n{LIST}\n```".encode(),
        'Citroën 2CV,,\n"Paris, France",,\n,,\n911,,\nNA,,'.encode(),
        'My list;\n;\n"CATEGORY";Notes\nCitroën 2CV;x\nParis, France;\n;\n911\nNA;'.encode(),
        "id\tcategory\n1\tCitroën 2CV\n2\tParis, France\n3\t911\n4\tNA\n".encode("utf-16"),
    ],
)
def test_a_list_reads_the_same_however_it_was_saved(tmp_path, saved):
    assert [category.name for category in read_categories([write(tmp_path / "names.txt", saved)])] == NAMES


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
        (b"name,query\nfox,vulpes\n", "no column is named 'category'"),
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
    assert [candidate.category for candidate in read_listing(table)[0]] == categories


def test_paths_start_at_the_table_and_may_have_windows_separators(tmp_path):
    table = write(tmp_path / "lists" / "t.csv", "category,path\nfox,..\\pictures\\a.jpg\n")
    assert read_listing(table)[0][0].origin == str(tmp_path / "pictures" / "a.jpg")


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
