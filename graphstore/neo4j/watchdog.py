"""A program that kills a temporary server and deletes its directory, the only argument.

It first waits for a line or end-of-file on stdin. The operating system closes that pipe when the
parent process ends, even by SIGKILL.
"""

import shutil
import sys
from pathlib import Path

from rankgrowth.graphstore.neo4j.server import LocalServer

if __name__ == "__main__":
    sys.stdin.readline()
    LocalServer(Path(sys.argv[1])).kill()
    shutil.rmtree(sys.argv[1])
