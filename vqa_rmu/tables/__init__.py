"""Reading and writing of CSV and Parquet tables, independent of what their rows describe."""
