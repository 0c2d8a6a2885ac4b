"""What was decided for each row, when, by which version, on which values and under which costs.

It lies in the store, under `log/`. `access` opens it, `reader` reads it and `writer` changes it.
"""
