"""Run the Python blocks of Markdown pages, each page in its own namespace and an empty
folder.
"""

import contextlib
import re
import sys
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt

plt.switch_backend("Agg")
for page in map(Path, sys.argv[1:]):
    blocks = re.findall(
        r"^```python\n(.*?)^```",
        page.read_text(encoding="utf-8"),
        re.DOTALL | re.MULTILINE,
    )
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        exec(compile("\n".join(blocks), str(page), "exec"), {})
    plt.close("all")
    print(f"{page}: {len(blocks)} example(s) ran")
