"""From what the user gives to an `Exam`."""
