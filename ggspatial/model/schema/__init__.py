"""A user's table as encoded rows: what each column is, and how it is read."""
