"""What is said of one lesion: measurements, radiomics and second opinions."""
