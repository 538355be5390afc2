"""`check` of a repository grows no faster than the files that have nothing to do with Karpenter."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.inputs import manifests
from benchmarks.measuring import Command, cli, measure
from benchmarks.targets import Row, time_ratio

_UNRELATED = {
    "yaml": "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\nspec: {replicas: 2}\n",
    "json": '{"name": "web", "version": "1.0.0"}\n',
    "tf": 'resource "aws_s3_bucket" "logs" {\n  bucket = "logs"\n}\n',
    "py": "def main() -> None:\n    print('hello')\n",
    "md": "# Web\n\nServes the shop.\n",
}
_FILES_A_FOLDER = 20


def _check(folder: Path, files: int) -> Command:
    root, kinds = folder / f"repository-{files}", list(_UNRELATED.items())
    for number in range(files):
        suffix, text = kinds[number % len(kinds)]
        path = root / f"service-{number // _FILES_A_FOLDER}" / f"{number}.{suffix}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text * 10 if suffix in ("py", "md") else text)
    (root / "pools.yaml").write_text(manifests(1))
    return cli("check", root)


def results(folder: Path) -> Iterator[Row]:
    large, small = measure(_check(folder, 20_000), _check(folder, 2_000))
    work = "`check` of one pool among 20,000 unrelated files"
    yield time_ratio(work, "2,000 files", large, small, at_most=11)
