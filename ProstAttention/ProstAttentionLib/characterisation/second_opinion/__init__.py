"""Second opinions: what a model folder's classifiers say of one lesion or point."""
