"""Python runs this as each process of the tests starts. It spares each up to three seconds."""

import atexit
import gc
import sys

# Importing torch makes a million objects, which need no collecting then or at the end.
gc.set_threshold(50_000)
atexit.register(gc.freeze)
# jsonschema would build this optional grammar of IRIs, which no notebook's schema uses.
sys.modules["rfc3987_syntax"] = None
