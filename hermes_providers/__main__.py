"""`python -m hermes_providers`, which like `hermes-providers` never hands over to Hermes Agent."""

from hermes_providers.cli.launch import hermes_providers

if __name__ == "__main__":
    hermes_providers()
