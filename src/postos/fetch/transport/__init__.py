"""HTTP that reaches only approved hosts, within limits of size, time and pace."""
