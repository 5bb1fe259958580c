"""Datasets, file reading, excitation signals and example plants."""

from sysid_workbench.data import examples, signals
from sysid_workbench.data.dataset import Dataset
from sysid_workbench.data.reading import read, read_table

__all__ = ["Dataset", "examples", "read", "read_table", "signals"]
