"""The bytes of a file, whether it is bare or lies in a .gz or .zip."""
