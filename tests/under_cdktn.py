"""Run code that is written for CDKTF under cdktn, as if its imports had been renamed.

python -m tests.under_cdktn MODULE_OR_SCRIPT [ARGUMENT...]
"""

import builtins
import os
import re
import runpy
import sys


def renamed(text):
    """What the manual tells users to replace."""
    return re.sub(r"\bcdktf\b", "cdktn", text.replace("cdktf_cdktf_provider_", "cdktn_provider_"))


def main():
    os.environ["KARPENTER_CONSTRUCTS_FRAMEWORK"] = "cdktn"
    original = builtins.__import__

    def importing(name, *rest, **named):
        return original(renamed(name) if name.startswith("cdktf") else name, *rest, **named)

    builtins.__import__ = importing
    del sys.argv[0]
    run = runpy.run_path if sys.argv[0].endswith(".py") else runpy.run_module
    try:
        run(sys.argv[0], run_name="__main__")
    finally:
        assert "cdktf" not in sys.modules


if __name__ == "__main__":
    main()
