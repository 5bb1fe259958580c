"""Datasets, file reading, excitation signals and example plants."""

from sysid_workbench.data import examples, signals
from sysid_workbench.data.dataset import Dataset

__all__ = ["Dataset", "examples", "signals"]
