"""What is needed to tell how a patient's gland and lesions changed between two exams."""
