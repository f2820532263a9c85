"""The database: its tables and migrations, its connections, and its single writer."""
