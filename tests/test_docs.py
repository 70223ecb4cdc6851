"""The manual's examples run, and its tables and links agree with the code.

Each page's blocks run in order, in this process, on the small files of `tests.stand_ins`. Some
commands cannot run here, and are only checked against their parsers: those that serve until they
are stopped, need a cluster or a person's corrections, or train for minutes. Other programs'
commands are left out, and `.ci/run` runs those that install, test and build.
"""

import argparse
import inspect
import re
import runpy
import shutil
import subprocess
import sys
from contextlib import chdir
from functools import reduce
from importlib import import_module
from importlib.util import find_spec
from keyword import iskeyword

import pytest

import segment
from segment import support
from segment._runtime.executor import Executor
from segment.cli import COMMANDS, main, options
from tests import stand_ins
from tests.pictures import ROOT
from tests.quick import without_dinov2

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TEXT = {page.stem: page.read_text(encoding="utf-8") for page in PAGES}
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PROGRAMS = ("segment", "python", "python3", "pip", "dask", "sphinx-build")
NEEDS_DINOV2 = re.compile(r"\bdeep\b|segment cutout (?!--help)|cutout_video")
FEW_PATCHES = 100  # DINOv2 takes as long on a small picture as on a large one
FOR_DEVELOPERS = ("benchmarks", "development", "models")


def commands_in(block):
    """Each command's words, as a shell expands them. No program runs."""
    stubs = "".join(f'{name}() {{ printf "%s\\0" {name} "$@"; echo; }}\n' for name in PROGRAMS)
    script = "set -e\nPATH=\n" + stubs + block.replace(".venv/bin/", "")
    done = subprocess.run(["bash", "-c", script], capture_output=True, text=True, check=True)
    return [line.split("\0")[:-1] for line in done.stdout.splitlines()]


def cannot_run(page, words):
    needs_a_person = words[1] == "explore" or words == ["segment", "learn"]
    is_training = page == "models" or (words[1] == "learn" and "objects" in words)
    return needs_a_person or is_training or "--scheduler" in words


def only_parse(program):
    """Call a program, and stop it once its arguments are parsed."""

    def parse(parser, arguments=None):
        assert not parser.parse_known_intermixed_args(arguments)[1]
        raise SystemExit(0)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit, match=r"^0$"):
        patch.setattr(argparse.ArgumentParser, "parse_args", parse)
        patch.setattr(argparse.ArgumentParser, "parse_intermixed_args", parse)
        program()


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("stand-ins")):
        stand_ins.write_files()
    return folder


@pytest.mark.parametrize("page", [name for name, text in TEXT.items() if BLOCK.search(text)])
def test_the_examples_run(page, files, command, monkeypatch, request):
    shutil.copytree(files, ".", dirs_exist_ok=True)
    monkeypatch.setattr("segment.cli.cut.make_executor", lambda *_, **__: Executor())
    without_dinov2(monkeypatch)
    variables = stand_ins.variables(page)
    for language, block in BLOCK.findall(TEXT[page]):
        assert language in ("python", "sh", "text", "")
        if page != "models" and NEEDS_DINOV2.search(block):
            request.getfixturevalue("dinov2")
            monkeypatch.setattr("segment.models.dino.patch_features.__defaults__", (FEW_PATCHES,))
            monkeypatch.setattr("segment.cues.temporal.PATCHES", FEW_PATCHES)
        if language == "python":
            exec(compile(block, f"{page}.md", "exec"), variables)
        for words in commands_in(block) if language == "sh" else ():
            if words[0] != "segment":
                continue
            if cannot_run(page, words):
                only_parse(lambda words=words: main(words[1:]))
            else:
                status, errors, _ = command(*words[1:])
                assert status == 0, (words, errors)


def test_the_commands_of_training_parse(monkeypatch):
    pytest.importorskip("torch", reason='needs the extra "train"')
    blocks = [block for language, block in BLOCK.findall(TEXT["models"]) if language == "sh"]
    commands = [words for block in blocks for words in commands_in(block) if words[0] == "python"]
    assert commands
    for _, _, module, *arguments in commands:
        monkeypatch.setattr("sys.argv", [module, *arguments])
        # runpy warns of a script that an earlier test has imported.
        script = f"{module}.__main__" if find_spec(module).submodule_search_locations else module
        monkeypatch.delitem(sys.modules, script, raising=False)
        only_parse(lambda module=module: runpy.run_module(module, run_name="__main__"))


def public_names():
    names = {*segment.__all__, "NormalizedCut"} - {"metrics"}
    return names | {f"metrics.{name}" for name in segment.metrics.__all__}


def public_callables():
    """Each public function, class and documented method, by its name."""
    for name in sorted(public_names()):
        if callable(value := reduce(getattr, name.split("."), segment)):
            yield name, value
        for member, own in vars(value).items() if inspect.isclass(value) else ():
            is_method = inspect.isfunction(own) or isinstance(own, classmethod)
            if is_method and own.__doc__ and not member.startswith("_"):
                yield f"{name}.{member}", getattr(value, member)


def test_the_references_list_every_name_and_command():
    assert set(re.findall(r"^\| `segment\.([\w.]+)` \|", TEXT["api"], re.M)) == public_names()
    assert re.findall(r"^segment (\w*) ?--help$", TEXT["commands"], re.M)[0] == ""
    assert set(re.findall(r"^segment (\w+) --help$", TEXT["commands"], re.M)) == set(COMMANDS)


def test_each_public_function_says_what_it_takes_and_gives():
    for name, value in public_callables():
        assert value.__doc__, name
        if inspect.isroutine(value):
            text = inspect.getdoc(value)
            assert re.search(r"^(Returns|Yields)\n-+$", text, re.M), name
            lines = re.findall(r"^[\w*][\w*, ]*", text.partition("Parameters\n---")[2], re.M)
            described = set(re.findall(r"\w+", " ".join(lines)))
            assert set(inspect.signature(value).parameters) - {"self"} <= described, name


@pytest.mark.parametrize("page", sorted(set(TEXT) - {*FOR_DEVELOPERS}))
def test_the_options_and_keywords_in_the_text_exist(page):
    modules = [import_module(f"segment.cli.{name}{'_' * iskeyword(name)}") for name in COMMANDS]
    helps = [options.parser().format_help(), *(each._parser().format_help() for each in modules)]
    flags = set(re.findall(r"--[a-z-]+", " ".join(helps)))
    keywords = {
        keyword
        for _, value in public_callables()
        if not (inspect.isclass(value) and issubclass(value, Exception))
        for keyword in inspect.signature(value).parameters
    }
    text = BLOCK.sub("", TEXT[page])
    if page == "coming-from":  # whose middle column is other programs'
        text = re.sub(r"^\|[^|]*\|[^|]*\|", "", text, flags=re.M)
    spans = re.findall(r"`([^`\n]+)`", text)
    ours = " ".join(span for span in spans if not span.startswith("vips "))
    assert set(re.findall(r"--[a-z][a-z-]+", ours)) <= flags
    assert set(re.findall(r"(\w+)=", ours)) <= keywords


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_work_in_the_plain_files(page):
    for target, heading in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", BLOCK.sub("", TEXT[page.stem])):
        path = page.parent / target if target else page
        assert target.startswith("https://") or path.is_file(), target
        if heading and path.suffix == ".md":
            titles = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.M)
            anchors = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in titles]
            assert heading in anchors, f"{target}#{heading}"


def test_each_picture_is_small_and_shown():
    pictures = sorted(ROOT.glob("images/*/*"))
    assert pictures
    for path in pictures:
        assert path.stat().st_size < 125_000, path
        assert f"{path.relative_to(ROOT).as_posix()})" in "".join(TEXT.values()), path


def test_the_tables_of_what_works_agree_with_the_code():
    abilities = {name: name for name in ("split", "correct", "explore", "graph", "cutout")}
    abilities |= {f"{name}=": name for name in ("scribbles", "features", "superpixels")}
    abilities |= {"level=": "levels", "boundaries": "boundaries"}
    assert set(support.LACKS) - set(abilities.values()) == {"one image", "frame", "plane"}
    rows = [line.split("|")[1:-1] for line in TEXT["support"].splitlines() if line[:2] == "| "]

    def named(cell):
        return {abilities[name] for name in re.findall(r"`(.*?)`", cell) if name in abilities}

    by_source = [row for row in rows if len(row) == 4][1:]
    assert set().union(*(named(row[0]) for row in by_source)) == set(abilities.values())
    for title, *cells in by_source:
        for kind, cell in zip(("whole", "tiles", "frames"), cells, strict=True):
            works = all(support.supports(ability, kind) for ability in named(title))
            assert cell.strip().startswith("Yes" if works else "No"), (title, kind)

    further = [row[1] for row in rows if len(row) == 2][1:]
    for kind, cell in zip(("volume", "joint", "direct", "objects"), further, strict=True):
        lacking = {each for each in abilities.values() if not support.supports(each, kind)}
        assert named(cell) == lacking, kind
        assert ("2-D exports" in cell) != support.supports("plane", kind)
