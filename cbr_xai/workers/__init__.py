"""Running chunks of work here, in local processes, or on a Dask cluster."""
