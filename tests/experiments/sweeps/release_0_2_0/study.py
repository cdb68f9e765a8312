import rankgrowth as rg


class Frugal(rg.Creator):
    n_links = 1


def count_leaves(graph):
    return {"leaf_count": int((graph.in_degrees() == 0).sum())}
