"""Fails if any files import each other in a circle, counting lazy and typing imports."""

import graphlib

import grimp

graph = grimp.build_graph("sysid_workbench", "sysid_workbench_plugins", cache_dir=None)
imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
graphlib.TopologicalSorter(imports).prepare()
print(f"No import cycle among {len(imports)} files.")
