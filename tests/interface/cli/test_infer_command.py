"""`rankgrowth infer` and `rankgrowth compare`."""

import html
import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import rankgrowth as rg
from rankgrowth.cli import infer as infer_cli
from rankgrowth.cli import main
from rankgrowth.growth.rules.rule import Rule

SOURCE = "my <b> links.csv"


def run_cli(*arguments):
    return CliRunner().invoke(main, arguments)


def run_shell(command):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    return subprocess.check_output(["sh", "-c", command], env=environment, text=True)


def read_command(path):
    return html.unescape(re.search(r"<pre>(.*?)</pre>", Path(path).read_text("utf-8"))[1])


@pytest.fixture(autouse=True)
def edge_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    edges = rg.grow(800, m=1, rank_by="age", alpha=0.9, rng=1).edges()
    rows = [f"n{source},n{target},{1_500_000_000 + source * 3600}\n" for source, target in edges]
    Path(SOURCE).write_text("from,to,sent\n" + "".join(rows))


def test_report_is_self_contained_and_reproducible():
    options = "--time", "sent", "--rules", "age, youth", "--out", "r.html", "--save-rule", "r.toml"
    result = run_cli("infer", SOURCE, *options)
    page = Path("r.html").read_text("utf-8")
    assert "best predicted by ranking by age" in result.stdout
    assert "Saved r.html" in result.stderr
    assert "How my &lt;b&gt; links.csv grew" in page
    assert set(re.findall(r'(?:src|href)="(\w+)', page)) == {"data"}
    command = shlex.split(read_command("r.html"))
    rerun = json.loads(run_cli(*command[1:], "--out", "again.html", "--json").stdout)
    assert Path("again.html").read_text("utf-8") == page
    assert Rule.from_dict(rerun["rules"][0]["rule"]) == Rule.load("r.toml")


def test_printed_command_repeats_the_run_in_a_shell():
    source, nodes, rule = """-it's "$HOME" `a`.txt""", "the 'nodes' & more.csv", 'a "b";.toml'
    edges = rg.grow(1500, m=1, rng=1).edges()
    rows = [f"{i % 9}|é{b}|é{a}|{1_500_000_000 + a}\n" for i, (a, b) in enumerate(edges)]
    Path(source).write_text("".join(["w|b|a|sent at\n", *rows, "1||é1|1500000001\n"]), "cp1252")
    Path(nodes).write_text("id,score\n" + "".join(f"é{i},{-i}\n" for i in range(1500)), "cp1252")
    rg.ByRank(alpha=1.23456789).save(rule)
    options = [
        *("--rules", f"score,{rule}", "--terms", "log1p(in_degree)", "--fixed", "alpha,h"),
        *("--repeats", "--max-choices", "1e3", "--time", "sent at", "--time-unit", "s"),
        *("--nodes", nodes, "--encoding", "cp1252", "--columns", "a,b", "--separator", "|"),
        *("--nonzero", "w", "--header", "--one-mode", "--directed", "--skip-incomplete"),
    ]
    first = run_cli(
        "infer", *options, "--out", "my page.html", "--save-rule", "r.toml", "--", source
    )
    assert first.exit_code == 0, first.stderr
    assert "A random sample" in " ".join(first.stdout.split())
    assert run_shell(read_command("my page.html")) == first.stdout


@pytest.mark.parametrize("flag_names", ["opts", "secondary_opts"])
def test_printed_command_has_every_option_but_the_outputs(flag_names):
    arguments = ["a 'b'.csv"]
    for option in infer_cli.command.params[1:]:
        text = "1000" if option.name in ("seed", "max_choices") else f"-'{option.name}' \"$x\"\t*"
        arguments += getattr(option, flag_names)[:1] if option.is_flag else [option.opts[0], text]
    with infer_cli.command.make_context("infer", arguments) as original:
        command = infer_cli._format_command(original.params["source"], 1000)
    words = run_shell(f"printf '%s\\n' {command}").splitlines()
    outputs = {"out": None, "save_rule": None, "force": False, "as_json": False}
    assert infer_cli.command.make_context("infer", words[2:]).params == original.params | outputs


def test_fixed_rule_file_is_scored_without_fitting():
    rg.ByRank("age", alpha=2).save("r.toml")
    result = run_cli("infer", SOURCE, "--time", "3", "--rules", "r.toml", "--fixed", "all")
    assert "alpha 2 (fixed)" in result.stdout


def test_terms_fit_a_logit_on_every_event():
    rows = Path(SOURCE).read_text().splitlines()
    repeats = [f"{row[:-10]}{int(row[-10:]) + 60}" for row in rows[400:]]
    Path(SOURCE).write_text("\n".join(rows + repeats))
    terms = ["log1p(in_degree)", "log(age)"]
    result = run_cli("infer", SOURCE, "--terms", ",".join(terms), "--repeats", "--json")
    graph = rg.read(SOURCE)
    fitted_rule = Rule.from_dict(json.loads(result.stdout)["rules"][0]["rule"])
    expected = rg.infer(graph, rg.Logit(terms), repeats=True, max_choices=None).best
    assert fitted_rule.repeats
    assert dict(fitted_rule.terms) == pytest.approx(expected.parameters, abs=0.03)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--no-time"], "--time"),
        (["--out", SOURCE, "--force"], "used twice"),
        (["--out", "report.pdf"], "must end in .html"),
        (["--out", "nowhere/r.html"], "no directory"),
        (["--time", "sent", "--rules", "ag"], "one of"),
    ],
)
def test_invalid_options_print_one_line_error(options, message):
    result = run_cli("infer", SOURCE, *options)
    assert (result.exit_code, result.stderr.count("\n")) == (1, 1)
    assert message in result.stderr


def test_compare_accepts_csv_and_parquet_sources():
    rg.write(rg.twin(rg.read(SOURCE, time="sent"), rg.Uniform(), rng=1), "twin.parquet")
    result = run_cli(
        "compare", SOURCE, "twin.parquet", "--time", "sent", "--json", "--plot", "p.png"
    )
    observed, twin = json.loads(result.stdout).values()
    assert observed["edges"] == twin["edges"] == 799
    assert observed["top 1% share"] > 2 * twin["top 1% share"]
    assert Path("p.png").stat().st_size
