"""Damaged tables, recipes and trees are read or refused. Any other exception fails."""

import json
from contextlib import suppress

import pytest

from ehtnn import EhtnnError
from ehtnn.corpora import read_corpus
from ehtnn.corpora.table import read_unlabelled
from ehtnn_trainer import Recipe, read_recipe
from ehtnn_trainer.data.counts import read_counts
from ehtnn_trainer.recipe import parse_settings
from ehtnn_trainer.runs.run_record import RunRecord
from ehtnn_trainer.trees.arrange import tree_for
from ehtnn_trainer.trees.user_tree import read_tree
from helpers import mutations

COUNTS = {"a": 9, "b": 4, "c": 2}
PIECES = [
    *(bytes([byte]) for byte in b"\"',;\t\n\r[]{}=.-/\\0 "),
    b"e999",
    b"nan",
    b"true",
    b"9" * 5_000,
    "\u2028²٣".encode(),
]
TABLE = (
    "Title\npath,label,speaker,start,end,split,id\na/1.wav,on,ann,0,1.5,train,7\nb/2.wav,off,bo,,,test,8\n"
)
RECIPE = """tree = ["a", ["b", "c"]]
alpha = 1.5
steps = 10
labels = ["a"]
label_mix = { a = 2 }
keep = { x = ["y"] }
"""
CONFUSION = {"classes": {"a": {"clips": 5, "taken_for": {"b": 2}}, "c": {"clips": 3, "taken_for": {"a": 1}}}}
RECORD = {"sources": {"data": ["a"], "noise": []}, "recipe": {"alpha": 2}, "held_out": {"00ff": True}}
PARSERS = {
    "clips.csv": (TABLE, read_corpus),
    "unlabelled.csv": (TABLE, read_unlabelled),
    "intents.csv": (",path,speakerId,action,object\n0,a/1.wav,x,up,none\n1,a/2.wav,y,,lamp\n", read_corpus),
    "cv-valid-dev.csv": ('filename,text,age,gender,accent\nd/1.mp3,"a, b",teens,male,us\n', read_corpus),
    "validated.tsv": (
        'client_id\tpath\tsentence\taccents\nx\t1.mp3\t"Hi\tA (b, c)\ny\t2.mp3\tHo\tA|B\n',
        read_corpus,
    ),
    "metadata.jsonl": ('{"file_name": "a.wav", "label": 1}\n{"file_name": "b", "label": ["x"]}', read_corpus),
    "esc50.csv": ("filename,fold,target,category\n1-7-A-0.wav,1,0,dog\n", read_corpus),
    "urban.csv": ("slice_file_name,fsID,start,end,fold,class\na.wav,5,0.5,4.5,1,dog\n", read_corpus),
    "ss-corpus-en.tsv": ("client_id\taudio_file\taccents\tsplit\nx\t1.mp3\tus\tdev\n", read_corpus),
    "a.txt": (
        "0.5\t1.5\tdog\n\\\t1.0\t9.0\n2\t3\tcat\n",
        lambda path: path.with_suffix(".wav").touch() or read_corpus(path),
    ),
    "counts.csv": (
        "label;count\na;1.200\nb;30\nc;4\n",
        lambda path: tree_for(read_counts(path) | COUNTS, Recipe()),
    ),
    "recipe.toml": (RECIPE, lambda path: tree_for(COUNTS, read_recipe(path))),
    "settings": (
        RECIPE,
        lambda path: Recipe().overridden(parse_settings(path.read_text("latin-1").splitlines())),
    ),
    "tree.json": ('{"tree": ["a", ["b", "c"]]}', lambda path: tree_for(COUNTS, Recipe(tree=read_tree(path)))),
    "scores.json": (
        json.dumps(CONFUSION),
        lambda path: tree_for(COUNTS, Recipe(tree="search", confusion=str(path))),
    ),
    "run.json": (json.dumps(RECORD), lambda path: RunRecord.read(path.parent)),
}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", PARSERS)
def test_each_parser(tmp_path, name):
    (text, read), path, accepted = PARSERS[name], tmp_path / name, 0
    path.write_text(text)
    read(path)
    for content in mutations(text.encode(), 1_000, PIECES):
        path.write_bytes(content)
        with suppress(EhtnnError):
            read(path)
            accepted += 1
    assert 0 < accepted < 1_000
