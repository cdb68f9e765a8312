"""Resource limits for reading untrusted files."""

from rankgrowth.graphstore.protocols import MAX_NODES
from rankgrowth.utils.memory_limits import check_memory

MAX_LINE_BYTES = 1 << 20
MAX_COMPRESSION_RATIO = 150
RATIO_CHECK_THRESHOLD_BYTES = 1 << 27

_BYTES_PER_NODE = 40


def check_decompressed_size(size: int, compressed_size: int) -> None:
    if size > max(RATIO_CHECK_THRESHOLD_BYTES, MAX_COMPRESSION_RATIO * compressed_size):
        raise ValueError(
            f"the decompressed size exceeds both {RATIO_CHECK_THRESHOLD_BYTES >> 20} MiB and "
            f"{MAX_COMPRESSION_RATIO} times the compressed size; "
            "if you trust the file, decompress it first"
        )


def check_declared_nodes(node_count: int) -> None:
    """Check `node_count` before allocating, since a short header can declare any count."""
    if node_count > MAX_NODES:
        raise ValueError(f"the input declares {node_count:,} nodes, but the limit is {MAX_NODES:,}")
    check_memory(_BYTES_PER_NODE * node_count, f"a graph of {node_count:,} nodes")
