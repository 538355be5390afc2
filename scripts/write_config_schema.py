"""Write karpenter_constructs/config.schema.json anew, after a keyword or its docstring changed."""

import json
from pathlib import Path

import karpenter_constructs
from karpenter_constructs._constructs.from_files.schema import config_schema

if __name__ == "__main__":
    target = Path(karpenter_constructs.__file__).with_name("config.schema.json")
    target.write_text(json.dumps(config_schema(), indent=1) + "\n")
