"""The worker of `call_isolated`: overwrites a file of pickled arguments with the result."""

import pickle
import sys
from pathlib import Path
from pkgutil import resolve_name

function, path = resolve_name(f"benchmarks.isolated.{sys.argv[1]}"), Path(sys.argv[2])
path.write_bytes(pickle.dumps(function(*pickle.loads(path.read_bytes()))))
