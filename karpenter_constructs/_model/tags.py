"""The characters that IAM and CloudWatch Logs take in a tag. EC2 takes any."""

import unicodedata

from karpenter_constructs._model.unknowns import without_tokens

_PUNCTUATION = "_.:/=+-@"
# Unicode's letters, numbers and separators.
_CATEGORIES = "LNZ"

IAM_TAG_REMEDY = f"Use only letters, digits, spaces and {' '.join(_PUNCTUATION)} in it."


def why_iam_refuses(key: str, value: str) -> str | None:
    """The cause, for a finding; None for a good tag. What Terraform fills in is not checked."""
    for part, text in (("key", key), ("value", value)):
        # Terraform joins a letter and its accent into one character.
        known = unicodedata.normalize("NFC", without_tokens(text))
        for character in known:
            category = unicodedata.category(character)[0]
            if category not in _CATEGORIES and character not in _PUNCTUATION:
                return f"the tag {key!r} has {character!r} in its {part}, which IAM does not take"
    return None
