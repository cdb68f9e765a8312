"""Loading a user's code and data, and serializing them for the workers."""

import hashlib
import pickle
import runpy
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import cloudpickle

from rankgrowth.experiments.sweeps.fingerprints import FINGERPRINT_LENGTH, compute_fingerprint


@dataclass(frozen=True)
class SerializedObject:
    """A value that any worker can load, with the fingerprint that identifies it in a journal.

    `legacy_fingerprint` is the one that release 0.2.0 stored, if it can still be computed.
    """

    pickled: bytes
    fingerprint: str
    legacy_fingerprint: str | None

    @classmethod
    def from_value(
        cls, name: str, value: object, canonical: object = None, legacy_description: object = None
    ) -> Self:
        """Serialize the parameter `name`.

        The fingerprint is that of `canonical`, if given. `legacy_description` is what 0.2.0 hashed.
        """
        try:
            # The fingerprint comes first: it resolves lazy imports, which cannot be pickled.
            fingerprint = compute_fingerprint(value if canonical is None else canonical)
            pickled = cloudpickle.dumps(value)
        except (TypeError, ImportError, pickle.PicklingError) as error:
            raise ValueError(
                f"cannot serialize {name} for the worker processes: {error}"
            ) from error
        if legacy_description is None:
            return cls(pickled, fingerprint, None)
        legacy_digest = hashlib.sha256(pickle.dumps(legacy_description, protocol=5))
        return cls(pickled, fingerprint, legacy_digest.hexdigest()[:FINGERPRINT_LENGTH])

    def load(self) -> Any:
        return pickle.loads(self.pickled)


def load_reference(name: str, reference: str, directory: Path) -> Any:
    """Return the object that `reference`, "FILE.py:NAME", names. The file is in `directory`."""
    file, _, object_name = reference.rpartition(":")
    if not file.endswith(".py"):
        placeholder = "CLASS" if name == "agent_types" else "FUNCTION"
        raise ValueError(f"{name} must have the form 'FILE.py:{placeholder}', got {reference!r}")
    path = (directory / file).resolve()
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # like a script, it may import modules beside it
    # Not imported, so that it is pickled by value and workers need no copy of the file.
    namespace = runpy.run_path(str(path))
    if object_name not in namespace:
        raise ValueError(f"cannot load {name}: {file} does not define {object_name!r}")
    return eval(object_name, namespace)  # unlike indexing, this resolves a lazy import
