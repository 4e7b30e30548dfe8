"""Validated jobs, from dicts and files."""
