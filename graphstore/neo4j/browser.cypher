// Queries for Neo4j Browser. Set the graph's name, a node's label and a time where they are used:
//   :params {name: 'web', node: 10, time: 500}
// An edge without a time has the birth of its source. A node without a birth has the time of its
// first edge. `rankgrowth neo4j browse` formats the value after each marker comment. After
// /* time */, a Unix time becomes a date and 1999.0 becomes 1999. After /* fraction */, a number is
// rounded to three significant digits.

// first: The first hundred nodes and the edges among them.
MATCH (g:RankGraph {name: $name, state: 'ready'})
MATCH (n:RankNode {graph: g.graph}) WHERE 0 <= n.id < 100
OPTIONAL MATCH (n)-[link:LINKS_TO]->(target:RankNode) WHERE target.id < 100
RETURN n, link, target;

// summary: The graph's size, whether its run has ended, and the parameters and seed that made it.
MATCH (g:RankGraph {name: $name, state: 'ready'})
RETURN g.nodes AS nodes, g.edges AS edges, g.finished AS finished, g.metadata AS metadata;

// hubs: The ten nodes of greatest degree.
MATCH (g:RankGraph {name: $name, state: 'ready'})
MATCH (n:RankNode {graph: g.graph}) WHERE n.degree >= 0
WITH n ORDER BY n.degree DESC, n.id LIMIT 10
OPTIONAL MATCH (n)-[link:LINKS_TO]-() WHERE n.birth IS NULL
WITH n, min(coalesce(n.birth, link.time, startNode(link).birth)) AS birth
RETURN n.label AS node, n.degree AS degree, /* time */ birth AS birth, n.fitness AS fitness
ORDER BY n.degree DESC, n.id;

// core: The twenty nodes of greatest degree and the edges among them.
MATCH (g:RankGraph {name: $name, state: 'ready'})
MATCH (n:RankNode {graph: g.graph}) WHERE n.degree >= 0
WITH n ORDER BY n.degree DESC, n.id LIMIT 20
WITH collect(n) AS hubs
UNWIND hubs AS hub
OPTIONAL MATCH (hub)-[link:LINKS_TO]->(target) WHERE target IN hubs
RETURN hub, link, target;

// degrees: The degree distribution.
MATCH (g:RankGraph {name: $name, state: 'ready'})
MATCH (n:RankNode {graph: g.graph}) WHERE n.degree >= 0
WITH g, n.degree AS degree, count(*) AS nodes
WITH degree, nodes, toFloat(nodes) / g.nodes AS share
RETURN degree, nodes, /* fraction */ share AS share
ORDER BY degree;

// rank: A node's rank, which is 1 + the number of nodes with a greater degree.
MATCH (g:RankGraph {name: $name, state: 'ready'})
MATCH (n:RankNode {graph: g.graph, label: $node})
RETURN n.label AS node, n.degree AS degree,
  1 + COUNT { MATCH (other:RankNode {graph: g.graph}) WHERE other.degree > n.degree } AS rank;

// neighbourhood: A node and up to a hundred of its edges.
MATCH (g:RankGraph {name: $name, state: 'ready'})
MATCH (n:RankNode {graph: g.graph, label: $node})
OPTIONAL MATCH (n)-[link:LINKS_TO]-(neighbour)
RETURN n, link, neighbour LIMIT 100;

// walk: A random walk of twenty steps from a node, one row per step. It differs each time.
MATCH (g:RankGraph {name: $name, state: 'ready'})
MATCH (start:RankNode {graph: g.graph, label: $node})
WITH reduce(walk = [{node: start}], step IN range(1, 20) | walk + COLLECT {
  WITH walk[-1].node AS here
  MATCH (here)-[:LINKS_TO]-(next:RankNode)
  WITH DISTINCT here, next ORDER BY rand() LIMIT 1
  MATCH (here)-[link:LINKS_TO]-(next)
  RETURN {node: next, link: link} LIMIT 1
}) AS walk
UNWIND range(0, size(walk) - 1) AS step
RETURN step, walk[step].link AS link, walk[step].node AS node;

// age: Rank against age, for the 1st, 2nd, 4th, 8th... node in order of arrival.
MATCH (g:RankGraph {name: $name, state: 'ready'})
MATCH (n:RankNode {graph: g.graph}) WHERE n.id >= 0
OPTIONAL MATCH (n)-[link:LINKS_TO]-() WHERE n.birth IS NULL
WITH g, n, min(coalesce(n.birth, link.time, startNode(link).birth)) AS birth
ORDER BY birth, n.id WHERE birth IS NOT NULL
WITH g, collect({node: n, birth: birth}) AS by_age
UNWIND range(0, 30) AS exponent
WITH g, by_age[toInteger(2 ^ exponent) - 1] AS sampled WHERE sampled IS NOT NULL
WITH g, sampled.node AS n, sampled.birth AS birth
RETURN n.label AS node, /* time */ birth AS birth, n.degree AS degree,
  1 + COUNT { MATCH (other:RankNode {graph: g.graph}) WHERE other.degree > n.degree } AS rank;

// newest: The ten newest nodes and their edges. Run it again as the graph grows.
MATCH (g:RankGraph {name: $name, state: 'ready'})
MATCH (n:RankNode {graph: g.graph}) WHERE n.id >= CASE WHEN g.grown THEN g.nodes - 10 ELSE 0 END
OPTIONAL MATCH (n)-[link:LINKS_TO]-() WHERE n.birth IS NULL
WITH n, min(coalesce(n.birth, link.time, startNode(link).birth)) AS birth WHERE birth IS NOT NULL
WITH n ORDER BY birth DESC, n.id DESC LIMIT 10
OPTIONAL MATCH (n)-[link:LINKS_TO]-(neighbour)
RETURN n, link, neighbour LIMIT 300;

// before: The hundred nodes of greatest degree before a time, and the edges among them.
MATCH (g:RankGraph {name: $name, state: 'ready'})
MATCH (n:RankNode {graph: g.graph})-[link:LINKS_TO]-(neighbour)
WHERE n.id >= 0 AND coalesce(link.time, startNode(link).birth) < $time
WITH n, count(DISTINCT neighbour) AS degree ORDER BY degree DESC, n.id LIMIT 100
WITH collect(n) AS hubs
UNWIND hubs AS hub
OPTIONAL MATCH (hub)-[link:LINKS_TO]->(target)
WHERE target IN hubs AND coalesce(link.time, hub.birth) < $time
RETURN hub, link, target;

// history: A node's degree and rank at up to twenty times, from its first edge to the graph's last.
MATCH (g:RankGraph {name: $name, state: 'ready'})
MATCH (chosen:RankNode {graph: g.graph, label: $node})-[link:LINKS_TO]-()
WITH g, chosen, min(coalesce(link.time, startNode(link).birth)) AS first
MATCH (n:RankNode {graph: g.graph})-[link:LINKS_TO]->() WHERE n.id >= 0
WITH DISTINCT g, chosen, first, coalesce(link.time, n.birth) AS time
ORDER BY time WHERE time >= first
WITH g, chosen, collect(time) AS times
WITH g, chosen, [i IN range(0, 19) | times[(size(times) - 1) * i / 19]] AS times
MATCH (n:RankNode {graph: g.graph}) WHERE n.id >= 0
CALL (n) {
  MATCH (n)-[link:LINKS_TO]-(neighbour)
  WITH neighbour, min(coalesce(link.time, startNode(link).birth)) AS edge_time
  RETURN collect(edge_time) AS edge_times
}
WITH chosen, times, n,
  [time IN times | size([edge_time IN edge_times WHERE edge_time <= time])] AS degrees
WITH times, collect(degrees) AS all_degrees,
  collect(CASE n WHEN chosen THEN degrees END) AS chosen_degrees
UNWIND range(0, 19) AS i
RETURN DISTINCT /* time */ times[i] AS time, chosen_degrees[0][i] AS degree,
  1 + size([degrees IN all_degrees WHERE degrees[i] > chosen_degrees[0][i]]) AS rank;

// predictions: The hundred most probable edges that `rankgrowth predict --write` stored.
MATCH (g:RankGraph {name: $name, state: 'ready'})
MATCH (t:RankTable {graph: g.graph, kind: 'links', state: 'ready'})
MATCH (p:RankPrediction {graph: g.graph, table: t.table}) WHERE p.node >= 0
UNWIND range(0, size(p.targets) - 1) AS i
WITH g, p, i ORDER BY p.probabilities[i] DESC, p.node, i LIMIT 100
MATCH (source:RankNode {graph: g.graph, id: p.node})
MATCH (target:RankNode {graph: g.graph, id: p.targets[i]})
RETURN source.label AS source, target.label AS target, i + 1 AS rank,
  /* fraction */ p.probabilities[i] AS probability
ORDER BY p.probabilities[i] DESC, p.node, rank;

// targets: A node's predicted targets, each with a shortest path to it of up to three edges.
MATCH (g:RankGraph {name: $name, state: 'ready'})
MATCH (t:RankTable {graph: g.graph, kind: 'links', state: 'ready'})
MATCH (source:RankNode {graph: g.graph, label: $node})
MATCH (p:RankPrediction {graph: g.graph, table: t.table, node: source.id})
UNWIND range(0, size(p.targets) - 1) AS i
MATCH (target:RankNode {graph: g.graph, id: p.targets[i]}) WHERE target <> source
OPTIONAL MATCH path = shortestPath((source)-[:LINKS_TO*..3]-(target))
WITH source, p, i, target, path ORDER BY i
WITH source, p, collect({i: i, target: target, path: path}) AS rows
UNWIND rows AS row
RETURN row.i + 1 AS rank, row.target.label AS target,
  /* fraction */ p.probabilities[row.i] AS probability,
  [n IN nodes(row.path) | n.label] AS path,
  // Only the last row has the nodes to draw, since the Table view prints all their properties.
  CASE row.i WHEN rows[-1].i THEN [source] + [r IN rows | coalesce(r.path, r.target)] END
    AS drawing;

// forecast: The hundred best future ranks that `rankgrowth forecast --write` stored.
MATCH (g:RankGraph {name: $name, state: 'ready'})
MATCH (t:RankTable {graph: g.graph, kind: 'forecast', state: 'ready'})
MATCH (p:RankPrediction {graph: g.graph, table: t.table}) WHERE p.node >= 0
WITH g, t, p ORDER BY p.rank, p.node LIMIT 100
MATCH (n:RankNode {graph: g.graph, id: p.node})
RETURN n.label AS node, p.rank AS rank, p.rank_low AS rank_low, p.rank_high AS rank_high,
  p.degree AS degree, /* fraction */ p.top_probability AS top_probability,
  t.horizon AS horizon
ORDER BY rank, p.node;
