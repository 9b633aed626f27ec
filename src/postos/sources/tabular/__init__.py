"""The rows of a CSV file or workbook, whoever published it."""
