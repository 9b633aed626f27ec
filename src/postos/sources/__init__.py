"""A package per publisher, and users' own files: recognise a file, yield typed records."""
