"""ADC radiomics: 12 first-order features as local maps, and 156 features for a lesion."""
