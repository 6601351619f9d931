"""What runs around a plugin inside its component. Plugins do not import it.

A build runs `main` once and keeps the interpreter's memory; every call starts from that snapshot.
"""

from . import files

# Before any other module can keep a reference to the original functions.
files.install()
