"""Stage 1: describe stations and sites in the same terms, and deal them out by town."""
