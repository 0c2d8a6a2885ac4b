"""Results for people. Each result has a file that builds it as `blocks`, and `render` lays those out."""
