"""Formatters that write an edge list as text in each of the commonly published layouts."""

import ast
import random
import re

import rankgrowth as rg

SYLLABLES = ["ka", "lo", "mi", "ne", "su", "ra", "to", "vi"]


def generate_edges(seed, n_nodes, n_edges, label_style):
    """Generate a shuffled connected graph with hubs, and sequential, sparse or string labels."""
    rng = random.Random(seed)
    edges = {(node, int(node * rng.random() ** 2)) for node in range(1, n_nodes)}
    while len(edges) < n_edges:
        source, target = rng.randrange(n_nodes), int(n_nodes * rng.random() ** 2)
        if source != target and (target, source) not in edges:
            edges.add((source, target))
    words = [a + b + c + d for a in SYLLABLES for b in SYLLABLES for c in SYLLABLES for d in "nrs"]
    names = {
        "sequential": range(1, n_nodes + 1),
        "sparse": rng.sample(range(1100, 1100 + 8 * n_nodes), n_nodes),
        "named": rng.sample(words, n_nodes),
    }[label_style]
    labelled_edges = [(str(names[source]), str(names[target])) for source, target in sorted(edges)]
    rng.shuffle(labelled_edges)
    return labelled_edges


def make_row_formatter(header, row):
    """In the template `row`, s and t are endpoints, i is a 1-based index, others are synthetic."""

    def format_edges(edges):
        rng = random.Random(1)
        group = {node: rng.choice(["MED", "NUR", "PAT"]) for edge in edges for node in edge}
        lines = [
            row.format(
                s=s, t=t, i=i, gs=group[s], gt=group[t], tick=20 * (i // 2 + 7),
                unix=1_600_000_000 + 20 * (i // 2), day=f"2020-03-{i % 28 + 1:02}",
                w=rng.randint(1, 5), f=rng.random(), sign=rng.choice([1, -1]), layer=i % 3 + 1,
                verb=rng.choice(["likes", "knows", "avoids"]), year=rng.randint(1990, 1999),
            )
            for i, (s, t) in enumerate(edges, 1)
        ]  # fmt: skip
        nodes = len(group)
        return header.format(n=nodes, m=len(edges)) + "\n".join(lines) + "\n"

    return format_edges


def get_sorted_nodes(edges):
    return sorted({node for edge in edges for node in edge}, key=lambda name: (len(name), name))


def make_matrix_formatter(separator, corner, label="{}", entry="1", zero="0", column="{}"):
    """`corner=None` omits the header, and `label=None` omits the row labels."""

    def format_edges(edges):
        nodes, edge_set = get_sorted_nodes(edges), set(edges)
        lines = [] if corner is None else [corner + separator.join(map(column.format, nodes))]
        for source in nodes:
            entries = [entry if (source, target) in edge_set else zero for target in nodes]
            lines.append(separator.join(([label.format(source)] if label else []) + entries))
        return "\n".join(lines) + "\n"

    return format_edges


def make_adjlist_formatter(header, after_node, separator, end="", padding=None):
    def format_edges(edges):
        adjacency = {node: [t for s, t in edges if s == node] for node in get_sorted_nodes(edges)}
        max_degree = max(map(len, adjacency.values()))
        if padding is not None:
            adjacency = {
                node: [*targets, *[padding] * max_degree][:max_degree]
                for node, targets in adjacency.items()
            }
        header_line = (
            header + "".join(f",pick{k + 1}" for k in range(max_degree)) + "\n" if header else ""
        )
        return header_line + "".join(
            f"{n}{after_node}{separator.join(targets)}{end}\n" for n, targets in adjacency.items()
        )

    return format_edges


def make_all_pairs_formatter(header, triangle=False):
    def format_edges(edges):
        nodes = get_sorted_nodes(edges)
        edge_set = {*edges, *(edge[::-1] for edge in edges)}
        pairs = [(s, t) for i, s in enumerate(nodes) for t in nodes[(i + 1) * triangle :]]
        return header + "".join(f"{s},{t},{int((s, t) in edge_set)}\n" for s, t in pairs)

    return format_edges


UNLABELLED_MATRIX = make_matrix_formatter(" ", None, None)
UNAMBIGUOUS_LAYOUTS = {
    "pairs": make_row_formatter("", "{s} {t}"),
    "weights": make_row_formatter("", "{s} {t} {w}"),
    "fractions": make_row_formatter("", "{s},{t},{f}"),
    "SNAP temporal": make_row_formatter("", "{s} {t} {unix}"),
    "SNAP signed": make_row_formatter("", "{s},{t},{sign},{unix}"),
    "SNAP Higgs": make_row_formatter("", "{s} {t} {unix} {verb}"),
    "SNAP Reddit": make_row_formatter(
        "SOURCE_SUB\tTARGET_SUB\tPOST_ID\tTIMESTAMP\n", "{s}\t{t}\tp{i}x\t{day} 10:00:00"
    ),
    "groups last": make_row_formatter("", "{s}\t{t}\t{gs}\t{gt}"),
    "NetworkX": make_row_formatter("", "{s} {t} {{'weight': {w}, 'kind': 'a b'}}"),
    "contacts, named": make_row_formatter("t i j Ci Cj\n", "{tick} {s} {t} {gs} {gt}"),
    "write.table": make_row_formatter('"from" "to" "n"\n', '"{i}" "{s}" "{t}" {w}'),
    "write.table, unquoted": make_row_formatter("from to\n", "{i} {s} {t}"),
    "write.csv": make_row_formatter('"","V1","V2","V3"\n', '"{i}","{s}","{t}",{w}'),
    "pandas": make_row_formatter(",0,1,2\n", "{i},{s},{t},{f}"),
    "Gephi": make_row_formatter(
        "Source,Target,Type,Id,Label,timeset,Weight\n", "{s},{t},Directed,{i},,,{w}"
    ),
    "STRING": make_row_formatter("protein1 protein2 combined_score\n", "{s} {t} {w}50"),
    "BioGRID": make_row_formatter(
        "#ID\tInteractor A\tInteractor B\tSystem\n", "{unix}{i}\t{s}\t{t}\t{verb}"
    ),
    "scenes": make_row_formatter("season,episode,character1,character2\n", "{layer},{w},{s},{t}"),
    "spells": make_row_formatter(
        "start_time,end_time,send_col,receive_col\n", "{tick},{tick},{s},{t}"
    ),
    "onsets": make_row_formatter("onset,terminus,head,tail\n", "{tick},{tick},{s},{t}"),
    "two pairs": make_row_formatter("u,v,start,end\n", "{s},{t},{tick},{tick}"),
    "careers": make_row_formatter("mentor,pupil,from,to\n", "{s},{t},{year},{year}"),
    "triples, named": make_row_formatter("subject,predicate,object\n", "{s},{verb},{t}"),
    "custom names": make_row_formatter("winner,loser,margin\n", "{s},{t},{f}"),
    "unlabelled matrix": UNLABELLED_MATRIX,
    "weighted matrix": make_matrix_formatter(",", None, None, "2.5", "0.0"),
    "labelled matrix": make_matrix_formatter(",", ","),
    "matrix with a corner": make_matrix_formatter("\t", "id\t"),
    "matrix with gaps": make_matrix_formatter(";", ";", zero=""),
    "R's matrix": make_matrix_formatter(" ", "", '"{}"', column='"{}"'),
    "R's logical matrix": make_matrix_formatter(",", '"",', '"{}"', "TRUE", "FALSE", '"X{}"'),
}
AMBIGUOUS_LAYOUTS = {
    "contacts": make_row_formatter("", "{tick} {s} {t}"),
    "contacts with groups": make_row_formatter("", "{unix}\t{s}\t{t}\t{gs}\t{gt}"),
    "row numbers": make_row_formatter("", "{i} {s} {t}"),
    "row numbers and weights": make_row_formatter("", "{i},{s},{t},{f}"),
    "ids, named": make_row_formatter("id,giver,taker\n", "{i},{s},{t}"),
    "layers": make_row_formatter("", "{layer} {s} {t} 1"),
    "layers between": make_row_formatter("", "{s} {layer} {t} {layer} 1"),
    "signs first": make_row_formatter("", "{sign} {s} {t}"),
    "dates first": make_row_formatter("", "{day},{s},{t}"),
    "dates and times first": make_row_formatter("", "{day} 10:30:00 {s} {t}"),
    "years first": make_row_formatter("season,home,away,goals\n", "{year},{s},{t},{w}"),
    "groups first": make_row_formatter("", "{gs},{gt},{s},{t}"),
    "triples": make_row_formatter("", "{s}\t{verb}\t{t}"),
    "numbered triples": make_row_formatter("", "{s}\t{layer}\t{t}"),
    "triples, by letters": make_row_formatter("h,r,t\n", "{s},{verb},{t}"),
    "arrows": make_row_formatter("", "{s} -> {t}"),
    "prefixed lines": make_row_formatter("", "e {s} {t}"),
    "each with its group": make_row_formatter("who,role,whom,their role\n", "{s},{gs},{t},{gt}"),
    "custom header": make_row_formatter("giver,taker\n", "{s},{t}"),

    "one count": make_row_formatter("{n}\n", "{s} {t}"),
    "two counts": make_row_formatter("{n} {m}\n", "{s} {t}"),
    "two counts above weights": make_row_formatter("{n} {m}\n", "{s} {t} {w}"),
    "three counts": make_row_formatter("{n} {n} {m}\n", "{s} {t} {f}"),
    "counts on two lines": make_row_formatter("{n}\n{m}\n", "{s} {t}"),
    "title": make_row_formatter("Who phoned whom in 2020\n", "{s}\t{t}"),
    "units": make_row_formatter("source,target,weight\n(id),(id),(kg)\n", "{s},{t},{w}"),
    "matrix with a header": make_matrix_formatter(",", "", None),
    "matrix with row labels": make_matrix_formatter(" ", None),
    "matrix under its size": lambda edges: (
        f"{len(get_sorted_nodes(edges))}\n" + UNLABELLED_MATRIX(edges)
    ),
    "lists": make_adjlist_formatter("", " ", " "),
    "lists after colons": make_adjlist_formatter("", ": ", " "),
    "lists in a field": make_adjlist_formatter("", "\t", ","),
    "lists in brackets": make_adjlist_formatter("", ": [", ", ", "]"),
    "padded lists": make_adjlist_formatter("", ",", ",", padding=""),
    "nominations": make_adjlist_formatter("id", ",", ",", padding="NA"),
    "every pair": make_all_pairs_formatter("ego,alter,advice\n"),
    "every pair, no header": make_all_pairs_formatter(""),
    "every pair once": make_all_pairs_formatter("from,to,weight\n", triangle=True),
}  # fmt: skip


def read_with_hinted_options(path, edges=(), **options):
    """Retry with the first keywords that each error suggests; return the graph and the options."""
    while True:
        try:
            return rg.read(path, **options), options
        except ValueError as error:
            message = str(error)
        hint = re.search(r"\(\w+=(?:[^()]|\([^()]*\))*\)", message.replace(" or False", ""))
        assert hint, message
        keywords = ast.parse(f"read{hint[0]}", mode="eval").body.keywords
        assert keywords[0].arg not in options, message
        assert "First rows, as parsed" in message or path.suffix == ".paj"
        options |= {keyword.arg: ast.literal_eval(keyword.value) for keyword in keywords}
        if "header or an edge" in message:  # a user would check the preview
            options["header"] = not {*re.findall(r"\w+", path.read_text())[:1]} & {
                *get_sorted_nodes(edges)
            }


def has_same_edges(graph, edges):
    """Compare undirected edge sets. An unlabelled matrix numbers its nodes from 0."""
    labels = list(map(str, graph.labels.tolist()))
    labels = (
        get_sorted_nodes(edges)
        if labels == list(map(str, range(len(get_sorted_nodes(edges)))))
        else labels
    )
    actual = {frozenset((labels[s], labels[t])) for s, t in graph.edges().tolist()}
    return actual == set(map(frozenset, edges)) and len(labels) == len(get_sorted_nodes(edges))


def get_labelled_edges(graph):
    return [tuple(edge) for edge in graph.labels[graph.edges()].tolist()]


def make_file_reader(directory):
    """Return a function that writes text or bytes to a file in `directory`, and reads it."""

    def read_file(content, name="edges.txt", **options):
        (directory / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return rg.read(directory / name, **options)

    return read_file
