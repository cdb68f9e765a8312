"""Stores tables of predictions beside a graph.

A row refers to its node by number. It adds no property or relationship to that node, so no reader
of the graph, in any release, can mistake a prediction for data.
"""

import secrets
from typing import Any

import numpy as np
lazy import pandas as pd

from rankgrowth.graphstore.neo4j import catalogue
from rankgrowth.graphstore.neo4j.cypher import prediction_queries as cypher
from rankgrowth.graphstore.neo4j.cypher.load_queries import build_create_nodes
from rankgrowth.graphstore.neo4j.import_tables import BATCH_ROWS
from rankgrowth.graphstore.neo4j.stored_graph import StoredGraph
from rankgrowth.utils.progress import progress_bar

_FORECAST_COLUMNS = "rank", "rank_low", "rank_high", "degree", "top_probability"


class PredictionWriter(StoredGraph):
    """The methods of `Neo4jStore` that write predictions."""

    def write_predicted_links(self, table: pd.DataFrame) -> None:
        """Store the result of `predict_links` for Browser, in place of any earlier one."""
        graph = self._reader.read_header().graph
        sources, targets, probabilities = _get_columns(table, "source", "target", "probability")
        sources, targets = self.node(sources), self.node(targets)
        order = np.lexsort((-probabilities, sources))
        nodes, starts = np.unique(sources[order], return_index=True)
        columns = {
            name: [row.tolist() for row in np.split(values[order], starts)[1:]]
            for name, values in [("targets", targets), ("probabilities", probabilities)]
        }
        self._replace_table(graph, "links", None, {"node": nodes.tolist(), **columns})

    def write_forecast(self, table: pd.DataFrame, horizon: str) -> None:
        """Store forecast ranks for Browser, in place of any earlier ones.

        `table` has a row for each node: its label in `node`, and `rank`, `rank_low`, `rank_high`,
        `degree` and `top_probability`. `horizon` is a text to show beside them.
        """
        graph = self._reader.read_header().graph
        labels, *values = _get_columns(table, "node", *_FORECAST_COLUMNS)
        columns = zip(["node", *_FORECAST_COLUMNS], [self.node(labels), *values], strict=True)
        self._replace_table(graph, "forecast", horizon, {name: v.tolist() for name, v in columns})

    def _replace_table(
        self, graph: int, kind: str, horizon: str | None, columns: dict[str, list[Any]]
    ) -> None:
        """Write the rows in batches. The earlier table stays visible until all are written."""
        connection, table, row_count = self._connection, secrets.randbits(53), len(columns["node"])

        def write(query: str, **parameters: Any) -> None:
            if not connection.write(query, graph=graph, table=table, kind=kind, **parameters):
                raise catalogue.build_write_conflict_error(self._reader.name)

        catalogue.ensure_indexes(connection)
        write(cypher.CREATE_TABLE, state="loading", horizon=horizon)
        query = build_create_nodes(cypher.TABLE_GUARD, "RankPrediction", list(columns), "table")
        with progress_bar(row_count, "written", None) as advance:
            for first in range(0, row_count, BATCH_ROWS):
                batch = {name: each[first : first + BATCH_ROWS] for name, each in columns.items()}
                write(query, rows=len(batch["node"]), **batch)
                advance(len(batch["node"]))
        write(cypher.PUBLISH_TABLE, state="ready")
        for header in connection.read(cypher.TABLE_HEADERS, graph=graph):
            if "state" not in header:
                while connection.write(cypher.DELETE_ROWS, limit=BATCH_ROWS, **header) != [0]:
                    pass
                connection.write(cypher.DELETE_TABLE, **header)


def _get_columns(table: pd.DataFrame, *names: str) -> list[Any]:
    table = table.reset_index(drop=table.index.name not in names or table.index.name in table)
    if missing := [name for name in names if name not in table]:
        raise ValueError(f"table must have the columns {list(names)}, but lacks {missing}")
    return [table[name].to_numpy() for name in names]
