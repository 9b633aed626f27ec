"""A release's static site, in Portuguese. Its templates and scripts present, and decide nothing."""
