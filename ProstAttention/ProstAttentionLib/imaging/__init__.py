"""An exam, its geometry in patient space, regions and the prostate's anatomy."""
