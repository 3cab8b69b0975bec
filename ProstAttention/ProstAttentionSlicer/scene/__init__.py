"""Exams and results as nodes of Slicer's scene."""
