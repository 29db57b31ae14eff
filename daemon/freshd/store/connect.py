"""Picks the driver for a database."""

from freshd.model.settings import Database
from freshd.store.driver import NoDatabaseError, ReadConnection, StoreError, WriteConnection, refuse_newer
from freshd.store.schema import MIGRATIONS
from freshd.store.sqlite import SqliteReader, SqliteWriter


async def connect_writer(database: Database) -> WriteConnection:
    return await SqliteWriter.open(database)


def connect_reader(database: Database) -> ReadConnection:
    connection: ReadConnection = SqliteReader(database)
    try:
        found = connection.format()
        refuse_newer(found, database)
        if not found:
            raise NoDatabaseError(database)
        if found < len(MIGRATIONS):
            raise StoreError(f"{database}: is in an older format; start `freshd run` once to upgrade it")
    except BaseException:
        connection.close()
        raise
    return connection
