"""Filters, color conversions and statistics shared by several feature sets."""
