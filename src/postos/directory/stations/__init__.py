"""The stations that the applied inputs amount to."""
