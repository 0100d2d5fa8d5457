"""What grading writes: spreadsheets, pages, and the folder that holds them."""
