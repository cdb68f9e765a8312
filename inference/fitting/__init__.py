"""Maximum-likelihood fitting, confidence intervals and model selection."""
