"""Load and check what a cell reads: its data, tasks, model, augmenter and method.

Each module has plain functions from a config to a value. `loader.Loader` calls them once for all the cells of a
command, and gives each cell its `Inputs`.
"""
