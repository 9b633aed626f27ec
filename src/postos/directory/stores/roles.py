"""The script that makes PostGIS's group roles."""

from importlib import resources

from postos.directory.stores.store import Store


def roles_script() -> str:
    return (resources.files("postos.directory.stores") / "roles.sql").read_text()


def apply_roles(store: Store) -> None:
    """It creates the schema if there is none, and may be run again."""
    with store.write() as connection:
        connection.exec_driver_sql(roles_script(), execution_options={"no_parameters": True})
