"""Homes, profiles, `config.yaml` and `.env`."""
