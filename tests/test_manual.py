"""The examples and links of README.md and docs/*.md.

The `python` blocks of a page run in order, in one namespace and a temporary directory. To show what
a block prints, put an `output` block directly after it, with only blank lines between them:

    ```python
    print(rg.grow(100, m=2, rng=7))
    ```

    ```output
    <Graph: 100 nodes, 197 edges>
    ```

The block's standard output must equal that text. As in doctest, `...` matches any text, and all
runs of whitespace are equal, so a long line may be wrapped. Output that is not shown is not
checked, and neither is a value in a comment or a `text` block.

Seed each example, and round floats to a few digits, so that its output is the same on any machine.
"""

import contextlib
import doctest
import io
import re

import matplotlib
import pytest
from matplotlib import pyplot
from paths import ROOT

import rankgrowth as rg

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE_PATTERN = re.compile(
    r"^```python\n(?P<code>.*?)^```$(?:\n+```output\n(?P<output>.*?)^```$)?",
    re.MULTILINE | re.DOTALL,
)
CODE_BLOCK_PATTERN = re.compile(r"^```.*?^```$", re.MULTILINE | re.DOTALL)
COMPARISON_FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


@pytest.fixture(autouse=True)
def _isolate_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    yield
    pyplot.close("all")


def check_examples(text, page_name):
    """Run the examples in Markdown `text`, and assert that each prints the output that is shown."""
    assert "```output" not in EXAMPLE_PATTERN.sub("", text), "an output block has no python block"
    namespace = {"__name__": "example"}
    mismatches = []
    for example in EXAMPLE_PATTERN.finditer(text):
        line_offset = text.count("\n", 0, example.start("code"))
        with contextlib.redirect_stdout(io.StringIO()) as stdout:
            exec(compile("\n" * line_offset + example["code"], page_name, "exec"), namespace)
        expected, actual = example["output"], stdout.getvalue()
        if expected is None:
            continue
        if not doctest.OutputChecker().check_output(expected, actual, COMPARISON_FLAGS):
            mismatches.append(f"{page_name}:{line_offset} shows\n{expected}but prints\n{actual}")
    assert not mismatches, "\n".join(mismatches)


def list_anchors(page):
    """Return the anchors that GitHub derives from the headings of `page`."""
    prose = CODE_BLOCK_PATTERN.sub("", page.read_text("utf-8"))
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if re.search("```(python|output)", page.read_text("utf-8"))],
    ids=lambda page: page.name,
)
def test_examples_print_shown_output(page):
    check_examples(page.read_text("utf-8"), page.name)


@pytest.mark.parametrize(
    ("printed", "shown", "is_match"),
    [
        ("gain 0.25", "gain 0.25", True),
        ("gain 0.25", "gain\n  0.25", True),
        ("gain 0.25 nats", "gain ... nats", True),
        ("gain 0.25", "gain 0.26", False),
        ("gain 0.25", "gain 0.2", False),
        ("gain 0.25", "", False),
        ("", "gain 0.25", False),
    ],
)
def test_shown_output_is_compared_with_stdout(printed, shown, is_match):
    text = (
        f"```python\nvalue = {printed!r}\nprint('not shown')\n```\n\n"
        f"```python\nprint(value)\n```\n\n```output\n{shown}\n```\n"
    )
    expect_failure = pytest.raises(AssertionError, match=r"page\.md:6 shows")
    with contextlib.nullcontext() if is_match else expect_failure:
        check_examples(text, "page.md")


def test_output_block_after_prose_is_rejected():
    text = "```python\nprint(1)\n```\n\nIt prints:\n\n```output\n2\n```\n"
    with pytest.raises(AssertionError, match="has no python block"):
        check_examples(text, "page.md")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_link_targets_and_anchors_exist(page):
    prose = CODE_BLOCK_PATTERN.sub("", page.read_text("utf-8"))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in list_anchors(target), f"{path}#{anchor}"


def test_infer_error_without_times_names_existing_tutorial_section():
    with pytest.raises(ValueError, match=r"has no times.* see docs/tutorial\.md#") as error:
        rg.infer(rg.Graph([(0, 1)], 2))
    assert str(error.value).rpartition("#")[2] in list_anchors(ROOT / "docs" / "tutorial.md")
