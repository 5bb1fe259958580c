"""The Sphinx extension that makes a site of the manual's plain Markdown."""

from sphinx.application import Sphinx
from sphinx.util.typing import ExtensionMetadata

from manual_site import examples, navigation, reference


def setup(app: Sphinx) -> ExtensionMetadata:
    app.add_config_value("examples_cache", "", "env", str)
    app.add_config_value("examples_quoted", [], "env", list)
    app.add_config_value("examples_stored_plots", [], "env", list)
    app.connect("builder-inited", reference.write_pages)
    app.connect("source-read", navigation.add_toctrees)
    app.connect("source-read", reference.add_contents)
    app.connect("autodoc-process-signature", reference.plain_signature)
    # These two come before Napoleon and the collector of images, which have priority 500.
    app.connect("autodoc-process-docstring", reference.keep_first_line, priority=400)
    app.connect("doctree-read", examples.add_results, priority=400)
    app.connect("env-updated", examples.run_readme)
    return {"parallel_read_safe": False}
