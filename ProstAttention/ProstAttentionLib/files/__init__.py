"""Safe writing, stored records, spreadsheets and paths."""
