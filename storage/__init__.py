"""Private: tables in, and the zarr store. No statistics and no scheduling."""
