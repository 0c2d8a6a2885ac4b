"""Places on a disk or in a cloud: reading Parquet and tables, locks, and outputs that are whole or absent."""
