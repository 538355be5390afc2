"""The summary's account of what was not checked."""

from collections import Counter

from karpenter_constructs._cli.report import counted
from karpenter_constructs._formats.inputs import Inputs


def coverage_lines(inputs: Inputs) -> list[str]:
    """Nothing if all was read. Silencing `input/not-read` does not change these lines."""
    lines = []
    unread = inputs.unread_files
    read = {document.place().file for document in inputs.documents} if unread else set()
    if read:
        partly = f", {len(read & unread)} in part" if read & unread else ""
        whole = counted(len(read - unread), "file")
        lines.append(f"Read {whole} in full{partly}, and {len(unread - read)} not at all.")
    if left_out := Counter(each.what for each in inputs.left_out):
        counts = ", ".join(counted(number, what) for what, number in sorted(left_out.items()))
        lines.append(f"Left out on purpose: {counts}.")
    return lines
