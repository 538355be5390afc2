"""Text that would not reach the cluster as it was written."""

import json
import re
import unicodedata
from collections.abc import Iterator, Sequence

from karpenter_constructs._model.documents import Document
from karpenter_constructs._model.findings import Code, Finding
from karpenter_constructs._model.plain_data import texts_in

UNCARRIED = Code("delivery/uncarried-character")
NORMALIZED = Code("delivery/text-normalized")

# Lone surrogates are not text at all. Terraform writes the others raw into JSON, which Helm reads
# as YAML: that refuses them, or takes U+0085 for a line break.
_NEVER = re.compile("[\ud800-\udfff]")
_NOT_BY_HELM = re.compile("[\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def check_text(documents: Sequence[Document], *, by_helm: bool) -> Iterator[Finding]:
    uncarried = _NOT_BY_HELM if by_helm else _NEVER
    for document in documents:
        whole = json.dumps(document.body, ensure_ascii=False, skipkeys=True, default=str)
        if whole.isascii() and "\x7f" not in whole:
            continue
        for path, text in texts_in(document.body):
            if found := uncarried.search(text):
                yield UNCARRIED.at(
                    document.place(*path),
                    f"{document.title} holds a character that cannot be delivered",
                    f"U+{ord(found[0]):04X} does not survive the way to the cluster",
                    "Remove it, or write it as an escape that the text's own language has.",
                )
            elif not unicodedata.is_normalized("NFC", text):
                yield NORMALIZED.at(
                    document.place(*path),
                    f"{document.title} holds text that Terraform will rewrite",
                    "Terraform joins each letter with its accents (Unicode's NFC)",
                    "Write the joined form, or encode the text if its bytes matter.",
                )
