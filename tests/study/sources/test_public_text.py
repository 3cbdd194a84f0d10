"""The web text for prompts, and the search of the pre-training corpus."""

import gzip
import re

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from entleak.planning.methods import methods
from entleak.readers import web
from helpers.errors import InputError
from helpers.names import pretraining

ENGLISH = "This is the page that you asked for."


def wet(*pages):
    records = []
    for text, language in pages:
        header = f"WARC-Identified-Content-Language: {language}\r\n" if language else ""
        records.append(
            f"WARC/1.0\r\nWARC-Type: conversion\r\nWARC-Target-URI: http://example.com/\r\n{header}"
            f"Content-Length: {len(text.encode())}\r\n\r\n{text}\r\n\r\n".encode()
        )
    return records


PAGES = wet(
    ("Tagged", "eng"),
    (ENGLISH, "eng,deu"),
    (ENGLISH, None),
    ("Das ist eine Seite.", None),
    (ENGLISH * 50, "eng"),
)


@pytest.mark.parametrize("cut", [0, 30])
@pytest.mark.parametrize(
    "pack",
    [
        b"".join,
        lambda pages: b"".join(map(gzip.compress, pages)),
        lambda pages: gzip.compress(b"".join(pages)),
    ],
)
def test_wet_files_give_their_english_pages(pack, cut, tmp_path):
    (tmp_path / "pages").write_bytes(pack(PAGES)[: -cut or None])
    kept, dropped = web.passages([str(tmp_path)])
    assert kept[:2] == ["Tagged", ENGLISH]
    assert (len(kept), dropped["not English"], dropped["cut off"]) == (
        (2, 2, 1) if cut else (3, 2, 0)
    )


def naive_prompts(source):
    passages, counts = methods("01_preprocess").prompt_passages([str(source)])
    draw_prompt = methods("04_generate").draw_prompt
    return [draw_prompt(passages, 100, seed) for seed in range(2000)], counts


def test_prompts_are_cut_evenly_over_the_characters_of_one_wet_file(tmp_path):
    pages = [("long " * 18_000, "eng"), *[("tiny " * 200, "eng")] * 10, ("Seite " * 9000, "deu")]
    (tmp_path / "a.wet").write_bytes(b"".join(wet(*pages)))
    prompts, counts = naive_prompts(tmp_path / "a.wet")
    words = re.findall(r"\w+", " ".join(prompts))
    assert words.count("long") / len(words) == pytest.approx(0.9, abs=0.03)
    assert "Seite" not in words and counts == {"kept": 11, "not English": 1}


def test_a_large_wet_file_is_sampled_from_end_to_end(monkeypatch):
    monkeypatch.setattr(web, "PASSAGES", 200)
    passages = methods("01_preprocess").equal_passages(["a" * 10**6, "b" * 10**6])
    assert len(passages) == 200 and 80 < sum("b" in passage for passage in passages) < 120


def test_prompts_from_several_wet_files_are_cut_evenly_over_pages(tmp_path):
    (tmp_path / "a.wet").write_bytes(b"".join(wet(("long " * 18_000, "eng"))))
    (tmp_path / "b.wet").write_bytes(b"".join(wet(*[("tiny " * 200, "eng")] * 9)))
    prompts, counts = naive_prompts(tmp_path)
    assert sum("long" in prompt for prompt in prompts) / 2000 == pytest.approx(0.1, abs=0.03)
    assert counts == {"kept": 10}


def test_no_english_is_an_error(tmp_path):
    (tmp_path / "pages").write_bytes(wet(("Seite", "deu"))[0])
    with pytest.raises(InputError, match="no English text"):
        web.passages([str(tmp_path)])


WORDS = st.text("abAB", min_size=1, max_size=3)


@given(
    lines=st.lists(st.lists(WORDS, max_size=4).map(" ".join), min_size=1, max_size=12),
    names=st.lists(st.lists(WORDS, min_size=1, max_size=2).map(" ".join), max_size=8),
    count=st.integers(1, 9),
)
def test_scanning_by_shard_and_block_equals_a_plain_search(
    lines, names, count, tmp_path, monkeypatch
):
    monkeypatch.setattr(pretraining, "BLOCK", 20)
    text = "\r\n".join(lines)
    (tmp_path / "text").write_bytes(text.encode())
    patterns = sorted({name.lower() for name in names})
    scans = [
        pretraining.scan(pretraining.Shard(str(tmp_path / "text"), i, count), patterns)
        for i in range(count)
    ]
    assert {name for found, _ in scans for name in found} == {
        p for p in patterns if p in " ".join(text.lower().split())
    }
    assert sum(characters for _, characters in scans) == len(text)


def test_a_search_covers_every_form_and_resumes_by_shard(tmp_path):
    (tmp_path / "local").mkdir()
    (tmp_path / "hub").mkdir()
    (tmp_path / "local/wiki_00.gz").write_bytes(
        gzip.compress(b'<doc id="1" title="Markup">\nIn HOUSTON.\n</doc>\n')
    )
    (tmp_path / "local/book.txt").write_bytes("At the Caf\xe9\r\nRoyal.".encode("latin-1"))
    for number, text in enumerate(["Paris", "London"]):
        pd.DataFrame({"text": [text]}).to_parquet(tmp_path / f"hub/train-{number}.parquet")
    names = ["Houston", "Café Royal", "Paris", "London", "Markup", "Jane Roe"]
    locations = [str(tmp_path / "local"), f"hub:{tmp_path / 'hub'}"]
    first = pretraining.search(names, locations, tmp_path / "scratch")
    assert first.found == set(names[:4])
    assert first.characters == {"local files": 33, "a remote source": 11}

    shards = [path for path in tmp_path.glob("scratch/*/*.json") if path.name != "patterns.json"]
    shards.pop().unlink()
    dates = [path.stat().st_mtime_ns for path in shards]
    assert pretraining.search(names, locations, tmp_path / "scratch") == first
    assert [path.stat().st_mtime_ns for path in shards] == dates and len(dates) == 3
