"""`python docs/generate [FOLDER]` rewrites the generated blocks of the pages in spec/, or in a copy of that folder."""

import re
import sys
from pathlib import Path

import formats
import kernels
import layouts
import pitches
import roundings

BLOCKS = layouts.BLOCKS | pitches.BLOCKS | kernels.BLOCKS | roundings.BLOCKS | formats.BLOCKS
_BLOCK = re.compile(r"^<!-- begin (\S+) -->\n.*?^<!-- end \1 -->$", re.MULTILINE | re.DOTALL)

folder = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[2] / "spec"
texts = {path: path.read_text(encoding="utf-8") for path in folder.glob("*.md")}
if unmatched := set(_BLOCK.findall("\n".join(texts.values()))) ^ set(BLOCKS):
    sys.exit(f"these blocks lack either their markers or their generator: {', '.join(sorted(unmatched))}")
for path, text in texts.items():
    text = _BLOCK.sub(lambda block: f"<!-- begin {block[1]} -->\n{BLOCKS[block[1]]()}\n<!-- end {block[1]} -->", text)
    path.write_text(text, encoding="utf-8")
