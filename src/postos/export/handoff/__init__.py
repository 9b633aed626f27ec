"""The files that Abastevo's loaders take, made from one generation."""
