"""The Slicer side of ProstAttention: the only code that imports slicer, qt, ctk or vtk."""
