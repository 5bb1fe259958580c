"""Datasets, file reading, excitation signals and example plants."""

from sysid_workbench.data.dataset import Dataset

__all__ = ["Dataset"]
