"""Reading Parquet, features, and label and schema checks."""
