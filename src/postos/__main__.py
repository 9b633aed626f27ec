"""`python -m postos`."""

from postos.cli import main

main()
