"""Escaping, as the snapshot helpers read it back. tests/applied shows it with real Terraform."""

import itertools

import pytest

from karpenter_constructs._constructs.expressions import literal, literal_data, unescape

TOKEN = "${TfToken[TOKEN.1]}"


@pytest.mark.parametrize(
    ("text", "escaped"),
    [
        ("plain $HOME {x} 100%", "plain $HOME {x} 100%"),
        ("${x} %{y}", "$${x} %%{y}"),
        ("$${x}", '${"$$"}{x}'),
        ("$%{x}", '${"$%"}{x}'),
        (TOKEN, TOKEN),
        (f"${TOKEN}", f'${{"$"}}{TOKEN}'),
        (f"${{ {TOKEN}", f'${{"$"}}{{ {TOKEN}'),
    ],
)
def test_text_is_escaped_and_tokens_are_not(text, escaped):
    assert literal(text) == escaped


def test_keys_are_escaped_and_null_survives():
    assert literal_data({"${k}": (None, 1, True)}) == {"$${k}": ["${null}", 1, True]}


def test_unescape_undoes_it():
    for length in range(1, 6):
        for text in map("".join, itertools.product('$%{}"', repeat=length)):
            assert unescape(literal(text)) == text
