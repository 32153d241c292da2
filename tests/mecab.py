"""A MeCab user dictionary, compiled as docs/encoders.md tells users to."""

import subprocess
import sys
from pathlib import Path

import ipadic


def user_dictionary(folder, word):
    """One proper noun, in the layout of NEologd's seed files."""
    entry = f"{word},1288,1288,-5000,名詞,固有名詞,一般,*,*,*,{word},ヨミ,ヨミ\n"
    (folder / "user.csv").write_text(entry, encoding="utf-8")
    tool = Path(sys.executable).with_name("fugashi-build-dict")
    command = [tool, "-d", ipadic.DICDIR, "-u", "user.dic", "-f", "utf8", "-t", "utf8", "user.csv"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder / "user.dic"
