"""Collections of exams with their labels, in each of the forms that sites keep them."""
