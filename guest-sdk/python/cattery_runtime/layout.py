"""Where the toolchain mounts things during a build. The numbers follow the driver's `--python-path` order."""

PROJECT = "/0"
SDK = "/1"
PACKAGES = "/2"
STANDARD_LIBRARY = "/python"

NATIVE_LIST = f"{PACKAGES}/cattery-native.json"
ERROR_REPORT = f"{PROJECT}/cattery-error.txt"
