"""One module per published format: recognise a file, yield typed records."""
