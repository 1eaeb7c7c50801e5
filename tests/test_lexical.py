"""What the shared lexical ranker finds, and in what order."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hermes_providers.lexical import bm25, fold, query_terms, rank, terms


def order(query, texts, limit=10):
    return [index for index, _ in rank(query, texts, limit)]


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("where do we deploy?", "Deployments: we deployed to Fly"),
        ("which queue did we pick for order e-mails?", "order e-mails use an outbox table"),
        ("email", "E-mails go out at noon"),
        ("e-mail", "emails go out at noon"),
        ("mira", "Mira’s laptop"),
        ("obrien", "Ask O'Brien"),
        ("cafe", "Café at nine"),
        ("café", "Cafe\u0301 at nine"),
        ("lodz", "Office in Łódź"),
        ("STRASSE", "Straße"),
        ("istanbul", "İstanbul"),
        ("port", "ｐｏｒｔ ８０"),
        ("备份", "备份使用pgbackrest运行"),
        ("pgbackrest", "备份使用pgbackrest运行"),
        ("备份什么时候运行？", "数据库备份每天凌晨三点运行"),
        ("茶", "她喜欢绿茶"),
        ("绿茶", "一" * 63 + "绿茶" + "二" * 80),
        ("勉強", "日本語を勉強中。"),
        ("서버", "서버는 화요일에 재시작"),
        ("กาแฟ", "ฉันชอบกาแฟมาก"),
        ("हिन्दी", "मुझे हिन्दी पसंद है"),
        ("تفضل", "تفضّل الشاي بالنعناع 🍵"),
        ("میخواهم", "می\u200cخواهم"),
        ("сервера", "Сервер сборки"),
        ("береза", "называется «Берёза»"),
        ("ed25519", "~/.ssh/deploy_ed25519"),
        ("nginx", "/etc/nginx/sites.conf"),
        ("status", "call getHTTPStatus()"),
        ("postgresql", "PostgreSQL 16"),
        ("python", "needs python3"),
        ("3.12", "Python 3.12."),
        ("c++", "Writes C++ daily"),
        ("api", "Two APIs"),
    ],
)
def test_a_text_is_found_by(query, text):
    assert order(query, ["unrelated filler", text]) == [1]


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("what is it that they don't do?", "it is what they don't do"),
        ("备份", "三月份"),
        ("天气是什么", "这是什么"),
        ("GitHub", "a USB hub"),
        ("c++", "C# and C"),
        ("3.12", "12 boxes of 3"),
        ("हिन्दी", "हाथ नदी"),
        ("мой", "мои\u0301ка"),
        ("❤️", "✔️"),
    ],
)
def test_a_text_is_not_found_by(query, text):
    assert order(query, [text]) == []


def test_combining_marks_do_not_cut_a_word():
    assert terms("हिन्दी") == ["हिन्दी"]
    assert len(terms("تفضّل")) == 1


def test_folding_keeps_the_marks_that_change_a_letter():
    assert fold("Crème Й が 한") == "creme й が 한"


def test_one_or_two_texts_are_enough_to_score_above_zero():
    assert [score > 0 for _, score in rank("port", ["port 80"], 5)] == [True]
    assert [score > 0 for _, score in rank("port", ["port 80", "port 81"], 5)] == [True, True]


def test_a_rare_term_counts_for_more_than_a_common_one():
    assert order("proxy port", ["proxy host", "port one", "port two", "port three"])[0] == 0


def test_a_short_text_beats_a_long_one_with_the_same_match():
    assert order("proxy", ["proxy port", "proxy notes on many unrelated matters"]) == [0, 1]


def test_the_later_text_wins_a_tie_and_the_limit_is_kept():
    assert order("port", ["port 80", "port 81", "port 82"], limit=2) == [2, 1]
    assert order("port", ["port 80"], limit=0) == order("port", ["port 80"], limit=-1) == []


def test_an_index_of_ones_own_scores_as_rank_does():
    expected = dict(rank("port", ["port port proxy", "fonts", "port"], 3))
    assert bm25([[(0, 2, 3), (2, 1, 1)]], total_texts=3, total_length=5) == expected


@given(st.text(st.characters()))
def test_any_text_with_a_query_term_finds_itself(text):
    assert set(query_terms(text)) <= set(terms(text))
    assert order(text, [text]) == ([0] if query_terms(text) else [])


def test_threads_get_the_same_stems():
    words = [f"{a}{b}{c}walkings" for a in "bcdfg" for b in "aeiou" for c in "klmnprst"]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(terms, words)) == [[word.removesuffix("ings")] for word in words]


def test_importing_does_not_load_the_stemmer():
    code = "import sys, hermes_providers.lexical; print('snowballstemmer' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
