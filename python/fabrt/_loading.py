"""Loads the extension module, and with it libfabric, without side effects on the process.

Debian's libfabric depends on the PSM library, which replaces the handlers of SIGINT, SIGTERM and
four other signals when it is loaded, unless it finds this variable.
"""

import os

_VARIABLE = "IPATH_NO_BACKTRACE"

os.putenv(_VARIABLE, "1")
try:
    from ._native import version as version
finally:
    if _VARIABLE in os.environ:
        os.putenv(_VARIABLE, os.environ[_VARIABLE])
    else:
        os.unsetenv(_VARIABLE)
