"""Settings that must be in place before numba or matplotlib is imported."""

import gc
import hashlib
import os
import tempfile
from pathlib import Path

# numba does not notice when a cached kernel's callee in another file changes, so the
# cache is keyed by all of them.
_sources = (
    path.read_bytes()
    for path in sorted(Path(__file__).with_name("ggspatial").rglob("*.py"))
)
_digest = hashlib.sha256(
    b"".join(source for source in _sources if b"_kernel" in source)
).hexdigest()[:16]
os.environ["NUMBA_CACHE_DIR"] = os.path.join(
    tempfile.gettempdir(), f"ggspatial-kernels-{_digest}"
)
os.environ["MPLBACKEND"] = "Agg"
# Compiling leaves millions of live objects, which each full collection would visit.
gc.set_threshold(50_000, 20, 100)
