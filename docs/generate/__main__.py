"""`python docs/generate [FILE]` rewrites the generated blocks of SPEC.md, or of a copy of it."""

import re
import sys
from pathlib import Path

import kernels
import layouts
import pitches
import roundings

BLOCKS = layouts.BLOCKS | pitches.BLOCKS | kernels.BLOCKS | roundings.BLOCKS
_BLOCK = re.compile(r"^<!-- begin (\S+) -->\n.*?^<!-- end \1 -->$", re.MULTILINE | re.DOTALL)

path = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[2] / "SPEC.md"
text = path.read_text(encoding="utf-8")
if unmatched := set(_BLOCK.findall(text)) ^ set(BLOCKS):
    sys.exit(f"these blocks lack either their markers or their generator: {', '.join(sorted(unmatched))}")
text = _BLOCK.sub(lambda block: f"<!-- begin {block[1]} -->\n{BLOCKS[block[1]]()}\n<!-- end {block[1]} -->", text)
path.write_text(text, encoding="utf-8")
