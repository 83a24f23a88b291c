#!/usr/bin/env python3
"""Fail if a Markdown file among the arguments links to a file or a heading that does not exist."""

import re
import sys
from pathlib import Path


def prose(page: Path) -> str:
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def anchors(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def is_broken(page: Path, link: str) -> bool:
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return not target.exists() or bool(anchor) and anchor not in anchors(target)


def main() -> None:
    links = [(page, link) for page in map(Path, sys.argv[1:]) for link in re.findall(r"\]\(([^):]+)\)", prose(page))]
    sys.exit("\n".join(f"{page}: no {link}" for page, link in links if is_broken(page, link)) or None)


if __name__ == "__main__":
    main()
