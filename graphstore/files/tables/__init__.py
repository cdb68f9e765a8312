"""Detect the layout of edge tables and node tables, in text files or in memory."""
