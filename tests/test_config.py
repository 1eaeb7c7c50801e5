"""`config.yaml` and `.env`: reading them as people write them, and changing only what was asked."""

from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from support import SAMPLE, configure

from hermes_providers import ConfigError
from hermes_providers.config import document, dotenv, editing
from hermes_providers.config.editing import UNSET
from hermes_providers.config.options import Options

COMMENTED = (SAMPLE / "config.yaml").read_text(encoding="utf-8")


def edited(text, key, value):
    return editing.edit(text, key.split("."), value, Path("config.yaml"))


@pytest.mark.parametrize(
    ("before", "key", "value", "after"),
    [
        (COMMENTED, "memory.memory_char_limit", 3000, COMMENTED.replace("2200", "3000")),
        (COMMENTED, "memory.user_char_limit", UNSET, COMMENTED.replace("  user_char_limit: 1375\n", "")),
        (
            COMMENTED,
            "memory.providers",
            ["a"],
            COMMENTED.replace("r: holographic\n", "r: holographic\n  providers: [a]\n"),
        ),
        (COMMENTED, "plugins.x.k", "on", COMMENTED + "  x:\n    k: 'on'\n"),
        ("", "a.b", 1, "a:\n  b: 1\n"),
        ("# only this", "a", 1, "# only this\na: 1\n"),
        ("---\n", "a", 1, "---\na: 1\n"),
        ("{}\n", "a.b", 1, "a:\n  b: 1\n"),
        ("a:  # why\nc: 2", "a.b", 1, "a:  # why\n  b: 1\nc: 2\n"),
        ("a:  # why\n", "a", 1, "a: 1  # why\n"),
        ("a: {b: 1}  # why\n", "a.c", 2, "a: {b: 1, c: 2}  # why\n"),
        ("a: null\n", "a.c", 2, "a: {c: 2}\n"),
        ("a:\n    b: 1\n", "a.c", 2, "a:\n    b: 1\n    c: 2\n"),
        ("a:\n- x  # one\n- y  # two\nb: 1\n", "a", ["y", "z", "w"], "a:\n- y  # two\n- z\n- w\nb: 1\n"),
        ("a:  # why\n  - x\nb: 1\n", "a", [], "a: []  # why\nb: 1\n"),
        ("a:\n  t: |\n    text\n\n# next\nb: 1\n", "a.c", 2, "a:\n  t: |\n    text\n  c: 2\n\n# next\nb: 1\n"),
        ("a: &n 1\nb: *n\n", "b", 2, "a: &n 1\nb: 2\n"),
        ("é: 🍵\na: 1\n", "a", "x: y\nz", 'é: 🍵\na: "x: y\\nz"\n'),
    ],
)
def test_only_the_setting_changes(before, key, value, after):
    assert edited(before, key, value) == after


def test_a_change_that_would_reach_other_settings_is_refused():
    with pytest.raises(ConfigError, match="by hand"):
        edited("a: &shared\n  b: 1\nc: *shared\n", "a.b", 2)


VALUES = st.one_of(
    st.booleans(),
    st.integers(-9, 9),
    st.text(st.sampled_from("a:#'\" \n-[é0")),
    st.lists(st.sampled_from(["x", "no", "a b"]), max_size=3),
)
TREES = st.dictionaries(st.sampled_from("abc"), st.dictionaries(st.sampled_from("abc"), VALUES, min_size=1))


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(TREES, st.sampled_from([False, None, True]), st.sampled_from("abc"), st.sampled_from("abc"), VALUES)
def test_any_setting_can_be_set_in_any_layout(tree, flow, section, key, value):
    text = edited("# top\n" + yaml.safe_dump(tree, default_flow_style=flow), f"{section}.{key}", value)
    assert yaml.safe_load(text) == tree | {section: tree.get(section, {}) | {key: value}}
    assert text.startswith("# top\n")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_config_saved_on_windows_is_read_and_keeps_its_line_ends(home, encoding):
    (home / "config.yaml").write_bytes("# café\r\nmemory:\r\n  memory_char_limit: '3,000'\r\n".encode(encoding))
    assert Options.load(home).limit("memory") == 3000
    editing.update(home, {("memory", "memory_char_limit"): 5})
    assert (home / "config.yaml").read_bytes() == "# café\r\nmemory:\r\n  memory_char_limit: 5\r\n".encode()


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("memory:\n\tmemory_enabled: true", "line 2.*tab"),
        ("```yaml\nmemory: {}\n```", "line 1.*Markdown fence"),
        ("memory: [", "not valid YAML"),
        ("- a", "must hold settings"),
        ("memory: off", "section"),
        ("memory:\n  memory_char_limit: lots", "memory_char_limit.*whole number"),
        ("memory:\n  memory_char_limit: 0", "whole number"),
        ("memory:\n  memory_enabled: maybe", "true or false"),
        ("memory:\n  providers: [../x]", "provider names"),
        ("memory:\n  sources: {cron: true}", "none, read or write"),
        ("a: !!python/name:os.system", "not valid YAML"),
        ("a: " + "[" * 100_000, "nest"),
        ("a: &a [*a]", "expands"),
        (BOMB, "expands"),
    ],
    ids=lambda value: value[:30],
)
def test_a_wrong_config_is_explained(home, text, why):
    (home / "config.yaml").write_text(text)
    with pytest.raises(ConfigError, match=why):
        Options.load(home)


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("memory:\n  memory_char_limt: 5", "Did you mean memory.memory_char_limit"),
        ("memory_enabled: false", "Indent it"),
        ("memory:\n  memory_enabled: false\nmemory:\n  providers: []", "line 3: `memory` is set twice"),
    ],
)
def test_a_setting_that_would_silently_do_nothing_is_pointed_out(home, text, why):
    (home / "config.yaml").write_text(text)
    [warning] = Options.load(home).warnings
    assert why in warning


def test_a_lone_provider_is_honoured_unless_hermes_agent_uses_the_home(home):
    configure(home, provider="holographic")
    assert Options.load(home).providers == ("holographic",)
    (home / "state.db").touch()
    assert Options.load(home).providers == ()
    configure(home, provider="holographic", providers=["A", "hermes-providers", "None", "a"])
    assert Options.load(home).providers == ("a",)


def test_an_id_cannot_be_linked_to_two_people(home):
    configure(home, owner_ids=["tg:1"], linked_ids={"ana": ["tg:1"]})
    with pytest.raises(ConfigError, match="two people"):
        _ = Options.load(home).links


def test_dotenv_overrides_the_environment_and_fills_in_config(home, monkeypatch):
    monkeypatch.setenv("LIMIT", "1")
    (home / ".env").write_bytes("export LIMIT = '70' # why\r\n\r\nnot an assignment\r\n".encode("utf-16"))
    configure(home, memory_char_limit="${LIMIT}")
    options = Options.load(home)
    assert options.limit("memory") == 70
    assert "line 3" in options.warnings[0]
    assert document.load(home)["memory"]["memory_char_limit"] == "${LIMIT}"


@pytest.mark.parametrize(
    "value", ["plain", "with space # and hash", "quo\"te's", "back\\slash\\n", "two\nlines", "${X}", ""]
)
def test_a_secret_comes_back_as_given_and_other_lines_stay(home, value):
    (home / ".env").write_text("# mine\nA=1\n\nKEY=old\nB='2'\nKEY=older")
    dotenv.update(home, {"KEY": value, "NEW": "3"})
    assert dotenv.load(home, []) == {"A": "1", "KEY": value, "B": "2", "NEW": "3"}
    assert (home / ".env").read_text().startswith("# mine\nA=1\n\nKEY=")
    assert (home / ".env").stat().st_mode & 0o777 == 0o600
