"""The one way to the classes of the framework (`core`) and of its providers (`aws`, `helm`).

A class is imported when it is first asked for, from the framework that `choice` names.
"""

USE_CDKTN = False
"""Only for type checkers, which see CDKTF's classes unless they are told that this is true."""
