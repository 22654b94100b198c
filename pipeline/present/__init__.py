"""What people read: the verdict, the report and exported files."""
