"""Every ordinary way to save traffic reads the same, and an ambiguous file is refused by line."""

import csv
import io
import json
import re
import tracemalloc
import zipfile

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl.worksheet.formula import ArrayFormula

from lag_router import LagRouterError
from lag_router.tuning import read

ROWS = [
    ("Is the café open, and until when?", "retrieve"),
    ('Compare "Basic"; then Pro – it’s €5', "decompose"),
    ("two\nlines", "direct"),
    ("=1+1", None),
]
OBJECTS = [{"text": text, "route": route} for text, route in ROWS]
LINES = "".join(f"{json.dumps(each, ensure_ascii=False)}\n" for each in OBJECTS)
TURNS = [{"role": "user", "content": "Tell me about Pro"}, {"role": "assistant", "content": "Sure"}]


def table(header=("text", "route"), rows=ROWS, **dialect):
    out = io.StringIO()
    csv.writer(out, **{"lineterminator": "\n", **dialect}).writerows([header, *rows])
    return out.getvalue()


@pytest.fixture
def rows_of(tmp_path):
    def rows(name, content, **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(read(tmp_path / name, **options))

    return rows


SAVED = {
    "clean.csv": table(),
    "bom.csv": table().encode("utf-8-sig"),
    "utf16.txt": table(delimiter="\t").encode("utf-16"),
    "utf16-no-bom.csv": table().encode("utf-16-be"),
    "windows.CSV": table(delimiter=";").replace("\n", "\r\n").encode("cp1252"),
    "mac.csv": table().replace("\n", "\r"),
    "pasted.csv": table().replace("the café", "the\xa0café").replace("direct", "direct\0\0"),
    "fixed-width.csv": table().replace("direct", "direct" + "\0" * 500),
    "decomposed.csv": table().replace("é", "e\u0301"),
    "tabs.tsv": table(delimiter="\t"),
    "no-suffix": table(),
    "title.csv": 'Query\n"Exported on 1 May, by\n\n' + table() + "\n,\n \n",
    "sep.csv": "sep=;\n" + table(delimiter=";"),
    "case.csv": table(
        (" QUESTION ", "Label\xa0"), [(t, f" {(r or '').title()} ") for t, r in ROWS]
    ),
    "others.csv": table(("id", "route", "", "Input"), [(1, r or "N/A", "x", t) for t, r in ROWS]),
    "padded.csv": table(quoting=csv.QUOTE_ALL).replace('","', '" , "'),
    "joined.csv": table(rows=ROWS[:2]).encode("utf-8-sig")
    + table(rows=ROWS[2:]).encode("utf-8-sig"),
    "clean.jsonl": LINES,
    "blanks.jsonl": ("\r\n" + LINES.replace("\n", "\r\n\r\n")).encode("utf-16"),
    "lines.json": LINES.replace('"text"', '" Message "').encode("cp1252"),
    "lines.txt": LINES,
    "pretty.jsonl": "".join(json.dumps(each, indent=2) for each in OBJECTS),
    "list.json": json.dumps(OBJECTS, indent=2),
    "wrapped.json": json.dumps({"count": 4, "messages": OBJECTS}),
    "api.json": json.dumps({"message": "OK", "warnings": ["slow"], "data": OBJECTS}),
    "pages.jsonl": "\n".join(json.dumps({"data": page}) for page in (OBJECTS[:2], OBJECTS[2:])),
    "columns.json": json.dumps({key: [o[key] for o in OBJECTS] for key in OBJECTS[0]}),
    "traces.jsonl": "\n".join(json.dumps({"input": {"query": t}, "label": r}) for t, r in ROWS),
    "graph.jsonl": "\n".join(
        json.dumps(
            {"inputs": {"messages": [["user", t]]}, "outputs": {"route": r, "messages": TURNS}}
        )
        for t, r in ROWS
    ),
    "pandas.json": json.dumps(
        {key: dict(enumerate(o[key] for o in OBJECTS)) for key in OBJECTS[0]}
    ),
    "langsmith.jsonl": "\n".join(
        json.dumps({"inputs": {"question": t}, "outputs": {"route": r, "text": "An answer"}})
        for t, r in ROWS
    ),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_way_to_save_reads_the_same(rows_of, name):
    assert [row[:2] for row in rows_of(name, SAVED[name])] == ROWS


def test_a_workbook_reads_the_same_and_names_the_sheet_that_it_skips(rows_of):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Notes on this export"])
    for title, rows in {"May": ROWS[:2], "June": ROWS[2:]}.items():
        sheet = book.create_sheet(title)
        for cells in [["Questions"], [], [None, "Query", "LABEL"], *([None, *r] for r in rows), []]:
            sheet.append(cells)
    book.save(saved)
    with pytest.warns(UserWarning, match="the sheet Sheet"):
        assert [row[:2] for row in rows_of("book.xlsx", saved.getvalue())] == ROWS


def workbook(book, old=b"", new=b""):
    """With a part of its XML replaced, since openpyxl works out no formula."""
    saved, changed = io.BytesIO(), io.BytesIO()
    book.save(saved)
    with zipfile.ZipFile(saved) as before, zipfile.ZipFile(changed, "w") as after:
        for name in before.namelist():
            after.writestr(name, re.sub(old, new, before.read(name)))
    return changed.getvalue()


def test_a_formula_that_gives_a_blank_is_blank(rows_of):
    book = openpyxl.Workbook()
    for cells in [("text", "route"), ("hi", '=IF(C2="","",C2)')]:
        book.active.append(cells)
    saved = workbook(book, b'<c r="B2"', b'<c r="B2" t="str"')
    assert [row[:2] for row in rows_of("book.xlsx", saved)] == [("hi", None)]


def test_an_array_formula_gives_its_value_or_else_its_text(rows_of):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["A2"] = "text", ArrayFormula("A2", "=TRIM(C2:C2)")
    worked_out = workbook(
        book, b'<c r="A2"[^>]*>(<f.*</f>).*?</c>', rb'<c r="A2" t="str">\1<v>hi</v></c>'
    )
    assert rows_of("book.xlsx", worked_out)[0].text == "hi"
    assert rows_of("book.xlsx", workbook(book))[0].text == "=TRIM(C2:C2)"


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_a_hidden_sheet_is_skipped_with_a_note(rows_of, state):
    book = openpyxl.Workbook()
    book.create_sheet("Old").sheet_state = state
    for sheet in book:
        sheet["A1"], sheet["A2"] = "text", sheet.title
    with pytest.warns(UserWarning, match="the sheet Old is hidden"):
        assert [row.text for row in rows_of("book.xlsx", workbook(book))] == ["Sheet"]


def test_repeated_signs_are_still_windows_1252(rows_of):
    lines = ["Is •••••••• my password?", "–––––––– Forwarded", "Olééééé"]
    assert [row.text for row in rows_of("a.txt", "\n".join(lines).encode("cp1252"))] == lines


@pytest.mark.filterwarnings("ignore:.*read as Windows-1252")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("text", ["€20", "The fee is €20.", "café", "it’s", "½ ±5° charset=cp1252"])
def test_a_short_file_is_read_right(rows_of, text, encoding):
    assert [row.text for row in rows_of("a.txt", text.encode(encoding))] == [text]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_wide_text_needs_no_byte_order_mark(rows_of, encoding):
    assert [row[:2] for row in rows_of("a.csv", table().encode(encoding))] == ROWS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("shift", range(4))
def test_a_long_file_is_read_wherever_its_sample_ends(rows_of, encoding, shift):
    lines = ["Where is my order" + "?" * shift, *["Где мой заказ? 🙏🙏🙏"] * 5000]
    assert [row.text for row in rows_of("a.txt", "\n".join(lines).encode(encoding))] == lines


def test_windows_1252_is_read_however_late_it_shows_and_is_pointed_out(rows_of):
    lines = [*["Where is my order?"] * 10_000, "Is the café open?"]
    with pytest.warns(UserWarning, match="read as Windows-1252"):
        assert [row.text for row in rows_of("a.txt", "\n".join(lines).encode("cp1252"))] == lines


def test_many_lines_above_a_doubtful_header_are_not_skipped_silently(rows_of):
    with pytest.warns(UserWarning, match="the 4 lines above it are skipped"):
        rows_of("headless.csv", "Why?\nHow?\nWho?\nWhen?\nquestion\nWhere?\n")


def test_a_file_is_read_where_there_is_no_standard_input(rows_of, monkeypatch):
    monkeypatch.setattr("sys.stdin", None)
    assert len(rows_of("a.csv", table())) == len(ROWS)


def test_plain_lines_stay_whole(rows_of):
    lines = ["Question, why is it slow?", '"Quoted" and more', "{braces}", "[1] a, b; c", "query"]
    assert [row.text for row in rows_of("plain.txt", "\n\n".join(lines))] == lines
    assert [row.text for row in rows_of("one.csv", "\n".join(["Text", *lines]))] == lines


def test_a_row_without_a_message_is_kept_and_pointed_out(rows_of):
    with pytest.warns(UserWarning, match="line 2: its message is blank"):
        assert [row[:2] for row in rows_of("a.csv", "text,route\n,clarify\n")] == [("", "clarify")]


def test_a_file_without_rows_is_pointed_out(rows_of):
    with pytest.warns(UserWarning, match="has no rows"):
        assert rows_of("a.csv", "text,route\n") == []


def test_history_and_hops_are_read_and_other_fields_ignored(rows_of):
    shadow = {"version": 1, "text": "Price?", "history": TURNS, "route": "retrieve", "hops": 1.0}
    chat = {"messages": [*TURNS, {"type": "human", "content": "Price?"}], "route": "retrieve"}
    header, cells = ("text", "route", "hops", "history"), ("Price?", "retrieve", "1,0")
    for name, content in {
        "shadow.jsonl": json.dumps(shadow | {"lag_route": "clarify"}),
        "chat.jsonl": json.dumps(chat | {"hops": "1"}),
        "json.csv": table(header, [(*cells, json.dumps(TURNS))]),
        "pandas.csv": table(header, [(*cells, repr(TURNS))]),
        "exchanges.csv": table(header, [(*cells, repr([tuple(t["content"] for t in TURNS)]))]),
    }.items():
        assert rows_of(name, content) == [("Price?", "retrieve", 1, tuple(TURNS))], name


CHAT = [*TURNS, {"role": "user", "content": "Price?"}, {"role": "assistant", "content": "€5"}]
SHAREGPT = [
    {"from": {"user": "human", "assistant": "gpt"}[turn["role"]], "value": turn["content"]}
    for turn in CHAT
]
WEBUI = {"history": {"messages": {"b": CHAT[-1]}, "currentId": "b"}, "messages": CHAT}
EXPORTS = {
    "langfuse.csv": table(("id", "input"), [(1, json.dumps(CHAT))]),
    "langfuse-graph.csv": table(("id", "input"), [(1, json.dumps({"messages": CHAT}))]),
    "langfuse-chain.csv": table(("input",), [(json.dumps({"query": "Price?", "history": TURNS}),)]),
    "langfuse.jsonl": json.dumps({"input": json.dumps(CHAT)}),
    "webui.json": json.dumps(WEBUI),
    "webui-all.json": json.dumps([{"title": "Pro", "chat": WEBUI | {"models": ["a"]}}]),
    "sharegpt.json": json.dumps([{"id": "a", "conversations": SHAREGPT}]),
    "sharegpt.jsonl": json.dumps({"conversations": SHAREGPT}),
    "padded.jsonl": json.dumps({"conversations": SHAREGPT}).replace('"human"', '" Human "'),
    "sharegpt.csv": table(("id", "conversations"), [(1, repr(SHAREGPT))]),
    "ragas.csv": table(("user_input", "reference"), [(repr(CHAT), "€5")]),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_another_tools_chat_gives_its_last_message_and_the_history(rows_of, name):
    (row,) = rows_of(name, EXPORTS[name])
    assert (row.text, [turn["content"] for turn in row.history]) == (
        "Price?",
        [turn["content"] for turn in TURNS],
    )
    assert row.history[-1]["role"] == "assistant"


def test_a_ragas_set_is_read_as_it_is(rows_of):
    sample = {"user_input": "Price?", "retrieved_contexts": ["It is €5."]}
    for name, content in {
        "one.jsonl": json.dumps(sample),
        "columns.json": json.dumps({key: [value] for key, value in sample.items()}),
        "set.csv": table(sample, [sample.values()]),
        "both.csv": table(("user_input", "question"), [("price", "Price?")]),
    }.items():
        assert [row.text for row in rows_of(name, content)] == ["Price?"], name


def test_json_that_a_person_pasted_stays_their_message(rows_of):
    pasted = ['{"error": 500}', '[{"id": 1}]', '{"role": "user"} is rejected, why?', "[1, 2]"]
    saved = table(("id", "input"), enumerate(pasted))
    assert [row.text for row in rows_of("a.csv", saved)] == pasted


REFUSED = {
    "comma.csv": ("text,route\nhi,direct\nwell, why,retrieve\n", "line 3: it has more cells"),
    "quote.csv": ('text,route\n"open,direct\nhi,direct\n', "line 2: a cell's quotes"),
    "swallow.csv": ('text,route\n"open,direct\n"hi",direct\n', "line 2: a cell's quotes"),
    "label.csv": ('text,route\n"a\nb",direct\nhi,retreive\n', "line 4: the label 'retreive'"),
    "two.csv": ("question,message\nhi,hello\n", "line 2: the columns question and message"),
    "hops.csv": ("text,hops\nhi,1.5\n", "line 2: hops is '1.5'"),
    "history.csv": ("text,history\nhi,earlier\n", "line 2: a history"),
    "headless.csv": ("hi,direct\n", "line 1: no column is named text"),
    "headless.txt": ("hi\tdirect\n", "line 1: no column is named text"),
    "kinds.csv": ("kind,body\nquestion,Why?\nquestion,How?\n", "line 1: no column is named text"),
    "kind.csv": ("id,kind,body\n1,text,Why?\n2,image,\n", "line 1: no column is named text"),
    "tags.jsonl": ('{"prompt": "hi", "tags": ["a"]}\n' * 2, "line 1: no column is named text"),
    "late.csv": ("hi,direct\ntext,route\n", "line 1: it has a label"),
    "mixed.txt": ("café\n".encode() + b"hi\n" * 50_000 + b"\xe9", "line 50002: it is not UTF-8"),
    "cut.jsonl": (LINES + '{"text": "cut', "line 5: it is not valid JSON"),
    "first.jsonl": ("\n{'text': 'hi'}\n" + LINES, "line 2: it is not valid JSON"),
    "key.jsonl": (LINES + '{"prompt": "hi"}', "line 5: no column is named text"),
    "item.json": ('["hi", 7]', "line 1, item 2: a row should be"),
    "deep.json": ("[" * 100_000, "line 1: it is not valid JSON"),
    "picture.txt": (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\x81", "it is not UTF-8"),
    "old.xls": (b"\xd0\xcf\x11\xe0\xa1\xb1", "is xls"),
    "cut.xlsx": (b"PK\x03\x04 and no more", "is damaged"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_an_ambiguous_file_is_refused_with_its_line_and_the_cause(rows_of, name):
    content, says = REFUSED[name]
    with pytest.raises(LagRouterError, match=f"{name}[,:]? {re.escape(says)}"):
        rows_of(name, content)


def test_columns_can_be_chosen(rows_of):
    content = "Prompt,message,label,Truth\nhi,Hello!,greeting,direct\n"
    assert rows_of("a.csv", content, text_column="prompt", label_column="TRUTH")[0][:2] == (
        "hi",
        "direct",
    )
    assert rows_of("a.csv", content, labels=False)[0][:2] == ("Hello!", None)


def test_python_values_are_read_like_a_file():
    gap = {"Question": "b", "route": float("nan"), "hops": float("nan")}
    assert [row[:3] for row in read(["a", gap])] == [("a", None, None), ("b", None, None)]
    with pytest.raises(LagRouterError, match="not dict"):
        read({"text": "a"})
    with pytest.raises(LagRouterError, match="a file's path"):
        read(io.StringIO(table()))


@settings(max_examples=40)
@given(
    st.lists(st.text("ab ,;\t|\"'\n=é", min_size=1).map(lambda text: f"<{text}>"), min_size=1),
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]),
)
def test_whatever_a_csv_writer_wrote_is_read_back(tmp_path_factory, texts, delimiter, encoding):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    rows = [(text, "direct") for text in texts]
    path.write_bytes(table(rows=rows, delimiter=delimiter).encode(encoding))
    assert [row[:2] for row in read(path)] == rows


@pytest.mark.parametrize("name", ["big.csv", "big.jsonl"])
def test_a_file_is_streamed(tmp_path, name):
    line = json.dumps("word " * 1000) + "\n"
    (tmp_path / name).write_text("text\n" * name.endswith("csv") + line * 2000)
    tracemalloc.start()
    count = sum(1 for _ in read(tmp_path / name))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (count, peak < len(line) * count / 5) == (2000, True)


def test_a_frames_gaps_and_arrays_are_read():
    class Frame:
        columns = ("text", "history")

        def to_dict(self, _):
            return [{"text": "How long?", "history": np.array(TURNS)}]

    assert [list(row.history) for row in read(Frame())] == [TURNS]
    assert [row.text for row in read(["hello", np.nan, None])] == ["hello", "", ""]


def test_stray_quotes_that_join_a_tsv_s_rows_are_reported(tmp_path):
    path = tmp_path / "stray.tsv"
    path.write_text('text\troute\n"hello\tdirect\nvpn\tretrieve\nis it 5"\tclarify\n')
    with pytest.warns(UserWarning, match="line 2: quotes join 3 lines"):
        list(read(path))
