from pathlib import Path

import click

from freshd.cli.options import FILE, config_option, open_reader
from freshd.model.errors import InputError


@click.command()
@config_option
@click.argument("file", type=FILE)
def command(config: Path, file: Path) -> None:
    """Write a consistent copy of the database, even while running."""
    from freshd.dataset.atomic import replacing

    if file.exists():
        raise InputError(f"{file}: already exists, and was left alone; name a new file")
    with open_reader(config) as reader, replacing(file) as draft:
        reader.back_up(draft)
    click.echo(f"wrote {file}", err=True)
