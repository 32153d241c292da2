"""Prefect flows. Each reads as the list of its steps."""

import os

from shiwake.tasks.home import home

# Prefect reads this once, at import, and would otherwise use the user's own profile and database.
os.environ.setdefault("PREFECT_HOME", str(home("prefect")))
