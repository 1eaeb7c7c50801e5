"""`hermes memory`: the group, and the order of its commands."""

import click

from hermes_providers.cli import delivery, edit, read, setup, status


class _InOrder(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


memory = _InOrder(
    "memory",
    help="Choose providers, and read and change what is remembered.",
    commands=[
        setup.setup, status.status, delivery.off, read.list_entries, edit.add, edit.patch, edit.replace, edit.remove,
        edit.archive, edit.restore, read.history, edit.undo, read.recall, delivery.sync, edit.reset,
    ],
)  # fmt: skip
