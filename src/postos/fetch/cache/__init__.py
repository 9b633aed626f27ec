"""The `raw/` folder of a workspace, and how a download gets into it."""
