"""pack.py FOLDER WHEEL: zips the files with their RECORD. The same files give the same wheel."""

import base64
import hashlib
import sys
import zipfile
from pathlib import Path

folder, wheel = map(Path, sys.argv[1:])
paths = sorted(path for path in folder.rglob("*") if path.is_file())
files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def entry(name: str, content: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(content)}\n"


record = f"{next(folder.glob('*.dist-info')).name}/RECORD"
files[record] = "".join([*(entry(*file) for file in files.items()), f"{record},,\n"]).encode()
with zipfile.ZipFile(wheel, "w") as archive:
    for name, content in files.items():
        member = zipfile.ZipInfo(name)
        member.external_attr = 0o100644 << 16
        archive.writestr(member, content, zipfile.ZIP_DEFLATED)
