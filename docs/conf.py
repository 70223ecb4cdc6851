"""Sphinx's settings. From the repository's root: `sphinx-build -W -c docs . build/site`.

The pages are plain Markdown, which reads well without Sphinx. What only the site has is added to
their text here: the sidebar, the docstrings and the commands' options.
"""

import inspect
import os
import re
from functools import reduce
from importlib import import_module
from keyword import iskeyword

from sphinx.application import Sphinx

import segment

project = "segment"
release = segment.__version__
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

root_doc = "README"
include_patterns = ["*.md", "docs/*.md", "images/README.md", "notebooks/*.ipynb"]
exclude_patterns = [".*", "build", "tools"]
myst_heading_anchors = 3
nb_execution_mode = "off"  # the notebooks hold their outputs

default_role = "py:obj"
autodoc_typehints = "none"
autodoc_member_order = "bysource"
autodoc_inherit_docstrings = False
napoleon_use_ivar = True
napoleon_use_rtype = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"segment {release}"
html_show_copyright = False
html_copy_source = False
html_static_path = ["site.css"]
html_css_files = ["site.css"]
html_extra_path = ["index.html"]

API_ROW = re.compile(r"^\| `(segment\.[\w.]+)` \|", re.MULTILINE)


def with_sidebar(readme: str) -> str:
    """Add a group of pages for each row of the README's last table."""
    rows = re.findall(r"^\| (\w+) \| (\[.*) \|$", readme.partition("## Manual")[2], re.MULTILINE)
    for caption, links in rows:
        pages = re.findall(r"\[(.*?)\]\((.*?)\.\w+\)", links)
        entries = "".join(f"{title} <{page}>\n" for title, page in pages)
        readme += f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{entries}```\n"
    return readme


def autodoc(name: str) -> str:
    value = reduce(getattr, name.split(".")[1:], segment)
    if inspect.isclass(value):
        return f".. autoclass:: {name}\n   :members:\n"
    return f".. autofunction:: {name}\n" if callable(value) else f".. py:data:: {name}\n"


def with_docstrings(page: str) -> str:
    """Follow each section's table of names with their docstrings, and link the names to those."""
    sections = []
    for section in re.split(r"^(?=## )", page, flags=re.MULTILINE):
        entries = "\n".join(map(autodoc, API_ROW.findall(section)))
        sections.append(API_ROW.sub(r"| {py:obj}`\1` |", section))
        sections.append(f"\n```{{eval-rst}}\n{entries}```\n\n" if entries else "")
    return "".join(sections)


def with_options(page: str) -> str:
    """Replace each block that asks for `--help` with what that command's parser prints."""
    os.environ["COLUMNS"] = "90"

    def options(block: re.Match[str]) -> str:
        if name := block[1]:
            parser = import_module(f"segment.cli.{name}{'_' * iskeyword(name)}")._parser()
        else:
            parser = import_module("segment.cli.options").parser()
        parser.color = False
        return f"```text\n{parser.format_help()}```"

    return re.sub(r"```sh\nsegment (?:(\w+) )?--help\n```", options, page)


def complete(app: Sphinx, name: str, source: list[str]) -> None:
    additions = {"README": with_sidebar, "docs/api": with_docstrings, "docs/commands": with_options}
    if name in additions:
        source[0] = additions[name](source[0])


def setup(app: Sphinx) -> None:
    app.connect("source-read", complete)
