"""Sphinx's settings for the manual. ``sysid-workbench docs --build`` uses them."""

import sys
from pathlib import Path

import sysid_workbench

DOCS = Path(__file__).parent
sys.path.insert(0, str(DOCS))

project = "sysid-workbench"
release = sysid_workbench.__version__
extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "sphinx_copybutton",
    "manual_site",
]

examples_cache = str(DOCS.parent / "build" / "manual" / "examples")
# These pages explain the very figures that they quote, so each `text` fence must match the output.
examples_quoted = ["tutorial", "gallery/*"]
# Copies of the examples' plots, for readers of the repository. The site shows fresh ones instead.
examples_stored_plots = ["images/tutorial-*.png"]

myst_heading_anchors = 4
smartquotes_action = "D"  # Dashes only: quoted values such as "auto" get pasted into code.

default_role = "literal"
autodoc_typehints = "none"
add_module_names = False
toc_object_entries_show_parents = "hide"
napoleon_google_docstring = False
napoleon_use_param = False
napoleon_use_rtype = False
napoleon_custom_sections = [("Attributes", "params_style")]

html_theme = "furo"
html_title = f"{project} {release}"
html_static_path = ["_static"]
html_css_files = ["manual.css"]
html_copy_source = False
# A summary needs its page fetched, which a browser refuses for a file on disk.
html_show_search_summary = False
html_show_copyright = False
copybutton_selector = "div:not(.result) > div.highlight > pre"
