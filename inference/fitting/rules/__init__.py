"""Fitters that replace the general optimiser for one class of rule."""
