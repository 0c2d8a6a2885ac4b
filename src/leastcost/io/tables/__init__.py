"""Delta and Iceberg tables: one snapshot of each, as the Parquet files that are live in it."""
