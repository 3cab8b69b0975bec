"""What is known of an exam, with the reader's work, and the sentences that state it."""
