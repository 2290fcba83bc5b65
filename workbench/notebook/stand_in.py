"""Widgets that still show something in a reopened notebook."""

from pathlib import Path
from typing import Any

from IPython.display import publish_display_data


def publish(data: dict[str, Any], metadata: dict[str, Any]) -> None:
    """Display a widget's bundle after a hidden copy of its HTML.

    In a reopened notebook JupyterLab shows a lost widget as an error, not as the bundle's HTML. The copy
    stands in for it then.
    """
    style = (Path(__file__).with_name("static") / "explorer_saved.css").read_text(encoding="utf-8")
    copy = f'<style>{style}</style><div class="wbx-saved" hidden>{data["text/html"]}</div>'
    publish_display_data({"text/html": copy})
    publish_display_data(data, metadata)
