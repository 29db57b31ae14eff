"""All SQL: the schema, its migrations, the one writer and the readers."""
