"""Gathers the page, the shipped model and two npm packages into one static folder."""

import base64
import hashlib
import json
import shutil
import subprocess
import tarfile
from pathlib import Path
from typing import NamedTuple

from lag_router._manifest import SHIPPED, Manifest
from meter.shared import shared

ROOT = Path(__file__).parents[1]
DOWNLOADS = ROOT / "build" / "npm"


class Package(NamedTuple):
    name: str
    sha512: str  # as `npm view NAME dist.integrity` prints it
    files: tuple[str, ...]


# These files import nothing else, so there is no dependency tree to install or lock.
PACKAGES = {
    "onnxruntime": Package(
        "onnxruntime-web@1.31.1",
        "5GeH+bWQ+HxM10z7erGlsWqryrwMbSvm/1tkIsKTT48g0fI19VXVVC435t4t7VsPdSQeS7NmuZPXrQ73k82URw==",
        ("dist/ort.wasm.bundle.min.mjs", "dist/ort-wasm-simd-threaded.wasm"),
    ),
    "tokenizers": Package(
        "@huggingface/tokenizers@0.2.0",
        "LidMHe1FpcSYH4vcSjXooda34pC0M8m1gmDOv7SQi6Iv+ib1zX7J3sHBCC9/3FPCkn2k1b55FneVqMRxrr99pg==",
        ("dist/tokenizers.min.mjs", "LICENSE"),
    ),
}


def build(site: Path) -> Path:
    shutil.copytree(ROOT / "meter" / "page", site, dirs_exist_ok=True)
    manifest = Manifest.read(SHIPPED)
    (site / "shared.json").write_text(json.dumps(shared(manifest)), "utf-8")
    for name in ("model.onnx", "tokenizer.json"):
        (site / name).write_bytes(manifest.verified(SHIPPED / name))
    for folder, package in PACKAGES.items():
        (site / folder).mkdir(exist_ok=True)
        with tarfile.open(_download(package)) as archive:
            for name in package.files:
                content = archive.extractfile(f"package/{name}").read()
                (site / folder / Path(name).name).write_bytes(content)
    return site


def _download(package: Package) -> Path:
    path = DOWNLOADS / f"{package.name.lstrip('@').replace('/', '-').replace('@', '-')}.tgz"
    if not path.exists():
        npm = shutil.which("npm")
        if npm is None:
            raise SystemExit("Building the meter needs npm. Install Node.js, which brings it.")
        DOWNLOADS.mkdir(parents=True, exist_ok=True)
        command = [npm, "pack", "--loglevel=error", "--ignore-scripts", package.name]
        if subprocess.run(command, cwd=DOWNLOADS, stdout=subprocess.DEVNULL).returncode:
            raise SystemExit(f"npm could not fetch {package.name}. Its reason is above.")
    if hashlib.sha512(path.read_bytes()).digest() != base64.b64decode(package.sha512):
        raise SystemExit(f"{path} is not the pinned {package.name}. Delete it and build again.")
    return path
