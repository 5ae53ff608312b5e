"""Plots and self-contained HTML pages for any model or result."""
