"""What any program needs of files and of the interpreter. It knows nothing of stations."""
