"""Fails if any files import each other in a circle, counting lazy imports.

Imports for annotations alone do not count, so that what a model calls can name its type.
"""

import graphlib

import grimp

graph = grimp.build_graph(
    "sysid_workbench", "sysid_workbench_plugins", exclude_type_checking_imports=True, cache_dir=None
)
imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
graphlib.TopologicalSorter(imports).prepare()
print(f"No import cycle among {len(imports)} files.")
