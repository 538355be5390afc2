"""The pages of the manual, and the examples in them."""

import re

from tests.reference import ROOT

DOCS = ROOT / "docs"
README, VENDORING, CDKTF = ROOT / "README.md", DOCS / "vendoring.md", DOCS / "cdktf.md"
CDKTN = DOCS / "cdktn.md"
PAGES = [README, *sorted(DOCS.rglob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)

# Each `sh` block needs a scene of its own, so the test that has one asks for it by name.
SHELL_EXAMPLES = {
    "make": (README, "make synth"),
    "apply": (README, "cd terraform"),
    "cdktf": (CDKTF, "npm install"),
    "adopt": (DOCS / "migrating" / "terraform-aws-eks.md", "terraform init"),
    "adopt into a module": (VENDORING, "jq "),
    "name the creator": (DOCS / "constructs" / "cluster.md", "for type in"),
    "newest images": (DOCS / "node-pools.md", '# "amazon-eks-node'),
    "rebuild the catalogue": (DOCS / "catalogue.md", "pip download"),
    "ask an account": (DOCS / "catalogue.md", "python scripts/build_catalogue.py --region"),
    "agreement": (DOCS / "catalogue.md", "python -m tests"),
}


def block_of(page, start):
    (text,) = (text for _, text in BLOCK.findall(page.read_text()) if text.startswith(start))
    return text


def shell_example(name):
    return block_of(*SHELL_EXAMPLES[name])
