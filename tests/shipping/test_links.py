"""The manual's links lead to files and headings that exist, and so do the paths that the architecture names."""

import re

from tests.support.site import ROOT

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def test_every_link_leads_to_a_file_and_a_heading():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page))]
    assert links
    assert [(page.name, link) for page, link in links if not leads_somewhere(page, link)] == []


def test_the_architecture_names_only_files_that_exist():
    paths = re.findall(r"`([\w/]+(?:/|\.py))`", prose(ROOT / "docs/architecture.md"))
    tests = {path.name for path in ROOT.glob("tests/**/test_*.py")}
    assert paths
    assert [it for it in paths if not (it in tests or (ROOT / it).exists() or (ROOT / "relay" / it).exists())] == []
