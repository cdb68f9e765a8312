"""HTML from the Jinja2 templates in `templates/`, with every value escaped."""

import base64
import functools
import io
from pathlib import Path

lazy import jinja2
lazy from matplotlib.figure import Figure

_DOTS_PER_INCH = 150


def render_template(name: str, /, **context: object) -> str:
    """Render the template `name` with the variables in `context`."""
    return _get_environment().get_template(name).render(context)


@functools.cache
def _get_environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["data_uri"] = _encode_data_uri
    return environment


def _encode_data_uri(image: Figure | bytes) -> str:
    """Return a figure, or the bytes of a PNG file, as a data URI."""
    if not isinstance(image, bytes):
        buffer = io.BytesIO()
        image.savefig(buffer, format="png", dpi=_DOTS_PER_INCH)
        image = buffer.getvalue()
    return f"data:image/png;base64,{base64.b64encode(image).decode()}"
