"""A whole run: settings, scheduling, known failures and suites. A package named `run` would hide that function."""
