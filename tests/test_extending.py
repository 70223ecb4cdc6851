"""A user's own cues, a new row in each table, and the rules that the package's layout keeps."""

import ast
import inspect
import json
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import segment
from segment import export, tags
from segment.io import formats
from tests.pictures import ROOT, quadrants


@dataclass(frozen=True)
class Fainter(segment.Intensity):
    gain: float = 0.5

    def strength(self, rag, kway):
        return self.gain * super().strength(rag, kway)


class Wrapped:
    """Cues that are no dataclass, and pass all on to others."""

    def __init__(self, base, extra):
        self.base, self.extra = base, extra

    def suited_to(self, image):
        return self

    def measure(self, view):
        return self.base.measure(view)

    def weigh(self, rag):
        return self.base.weigh(rag)

    def __getattr__(self, name):
        return getattr(self.__dict__["base"], name)


def cut_with(cues):
    return segment.ncut(quadrants() * 80, 4, recipe=segment.RECIPES["intensity"].with_cues(cues))


@pytest.mark.parametrize("cues", [Fainter(gain=0.3), Wrapped(Fainter(), np.arange(3))])
def test_a_users_own_cues_save_and_load(cues, tmp_path, monkeypatch):
    result = cut_with(cues)
    record = result.save(tmp_path)[-1]
    monkeypatch.setattr(tags, "_users_classes", {})  # as in another run
    opened = segment.load(record)
    restored = opened.recipe.graph.cues
    assert type(restored) is type(cues) and restored.gain == cues.gain
    assert np.array_equal(opened.recut(900).labels, result.recut(900).labels)


def test_cues_that_cannot_be_restored_do_not_cost_the_result(tmp_path):
    result = cut_with(Wrapped(Fainter(), extra=print))
    opened = segment.load(result.save(tmp_path)[-1])
    assert segment.load(opened.merge(1, 2).split(1).save()[-1]).n_segments == 4
    with pytest.raises(segment.InputError, match="Wrapped, which could not be restored"):
        opened.recut(900)


def test_loading_imports_no_module_that_a_file_names(tmp_path):
    record = cut_with(Fainter()).save(tmp_path)[-1]
    code = (
        f"import sys, segment; result = segment.load({str(record)!r}).remove(1); result.save();"
        f"print(result.n_segments, {__name__!r} in sys.modules)"
    )
    run = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert run.stdout.split() == ["3", "False"]
    assert segment.load(record).recipe.graph.cues == Fainter()


def test_only_cues_are_made_from_a_stored_name():
    plain = {"kind": "pathlib:Path", "names": [], "values": []}
    assert isinstance(tags.from_plain(plain), tags.UnknownCues)


def test_a_new_export_and_format_each_cost_a_module_and_a_row(tmp_path):
    """In a copy of the package, with no other change."""
    package = shutil.copytree(ROOT / "segment", tmp_path / "segment")
    (package / "export/count.py").write_text(
        "def write(stage, labelled):\n"
        "    stage('count.txt').write_text(str(labelled.state.n_segments))\n"
    )
    (package / "io/formats/text.py").write_text(
        "import numpy\nfrom segment.io.raster import Raster\n"
        "def read(path, options):\n    return Raster(numpy.loadtxt(path)[..., None], False)\n"
    )
    for name, table, row in (
        ("export", "EXPORTS", '"count": Export("Count", "count:write", ("count.txt",))'),
        ("io/formats", "FORMATS", '"text": Format(_starts_with(b"#"), (".grid",), "text:read")'),
    ):
        path = package / name / "__init__.py"
        path.write_text(path.read_text().replace(f"\n{table} = {{", f"\n{table} = {{{row},"))
    (tmp_path / "in").mkdir()
    np.savetxt(tmp_path / "in/a.grid", quadrants(), header="grid")
    for options in (["-k", "4"], ["-k", "3", "--tile", "32"]):
        command = [sys.executable, "-m", "segment", "in", "--export", "count", *options]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
        assert (tmp_path / "segmented/a.count.txt").read_text() == options[1]
    assert "count.txt" in json.loads((tmp_path / "segmented/a.json").read_text())["files"]


def test_modules_are_loaded_by_name_only_within_their_own_folder():
    """The import linter cannot see these, so none may reach upwards."""
    found = set()
    for path in (ROOT / "segment").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if getattr(getattr(node, "func", None), "id", "") in ("import_module", "resolve_name"):
                found.add((path.parent.name, ast.unparse(node.args[0])))
    assert found == {
        ("segment", "module"),  # optional libraries
        ("cli", "f'segment.cli.{name}'"),
        ("annotations", "f'{__name__}.{self.module}:{name}'"),
        ("export", "f'{__name__}.{self.writer}'"),
        ("formats", "f'{__name__}.{self.reader}'"),
        ("formats", "f'{__name__}.{self.writer}'"),
    }
    for folder, names in {
        export: [each.writer for each in (*export.EXPORTS.values(), *export.DATASETS.values())],
        formats: [name for each in formats.FORMATS.values() for name in (each.reader, each.writer)],
    }.items():
        for module, function in (name.split(":") for name in names if name):
            text = Path(folder.__file__).with_name(f"{module}.py").read_text("utf-8")
            assert f"def {function}(" in text


def public_callables():
    things = [getattr(segment, name) for name in (*segment.__all__, "NormalizedCut")]
    for thing in things + [getattr(segment.metrics, name) for name in segment.metrics.__all__]:
        if inspect.isfunction(thing):
            yield thing.__name__, thing
        elif inspect.isclass(thing):
            for name, member in inspect.getmembers(thing, inspect.isroutine):
                if name[0] != "_" and getattr(member, "__module__", "").startswith("segment"):
                    yield f"{thing.__name__}.{name}", member


def test_every_public_function_and_method_documents_its_parameters_and_result():
    lacking = []
    for name, function in public_callables():
        text = inspect.getdoc(function) or ""
        if not inspect.isfunction(function) and not inspect.ismethod(function):
            continue  # a cached property
        parameters = [each for each in inspect.signature(function).parameters if each != "self"]
        section = text.partition("Parameters\n---")[2]
        if "Returns\n---" not in text or not all(each in section for each in parameters):
            lacking.append(name)
    assert not lacking
