"""Upgrade the records of release 0.1.0 where that needs the user's code or model. records/upgrade.py does the rest."""
