"""All the logic of the workbench. Nothing here imports IPython, ipywidgets or matplotlib."""
