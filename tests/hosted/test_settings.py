"""This repository's own .readthedocs.yaml."""

import os
import runpy
import sys

import pytest
import yaml

from hosted.recipe import recipe_for
from support import REPOSITORY

SETTINGS = (REPOSITORY / ".readthedocs.yaml").read_text(encoding="utf-8")


@pytest.mark.parametrize(("key", "status"), [("fail_on_warning", 0), ("fail_on_warnings", 1)])
def test_passes_the_published_schema_and_a_typo_does_not(folder, key, status):
    file = folder.write(".readthedocs.yaml", SETTINGS.replace("fail_on_warning", key))
    check = [sys.executable, "-m", "check_jsonschema", "--builtin-schema=vendor.readthedocs"]
    folder.run(*check, file, expect=status)


def test_fails_on_warnings_and_checks_the_lock_before_installing():
    steps = recipe_for(yaml.safe_load(SETTINGS), is_pull_request=True).steps
    commands = [step.command for step in steps]
    assert commands.index("uv lock --check") < commands.index("uv sync --group=docs")
    assert " -W " in commands[-1]


@pytest.mark.parametrize(
    ("canonical", "kind", "published"),
    [
        ("https://lib.readthedocs.io/en/stable/", "tag", "https://lib.readthedocs.io/en/latest/"),
        ("https://docs.example.org/en/latest/", "branch", "https://docs.example.org/en/latest/"),
        (
            "https://my-lib--12.org.readthedocs.build/en/12/",
            "external",
            "https://my-lib.readthedocs.io/en/latest/",
        ),
    ],
)
def test_the_site_starts_from_its_latest_version_and_previews_compare_with_it(
    monkeypatch, canonical, kind, published
):
    env = {"READTHEDOCS_CANONICAL_URL": canonical, "READTHEDOCS_VERSION_TYPE": kind}
    monkeypatch.setattr(os, "environ", env)
    monkeypatch.setattr(sys, "path", [*sys.path])
    assert runpy.run_path(REPOSITORY / "docs/conf.py")["html_baseurl"] == canonical
    assert env["NBPRESS_CACHE_FROM"] == published + "nbpress-cache.zip"
    assert env.get("NBPRESS_COMPARE_WITH") == (published if kind == "external" else None)
