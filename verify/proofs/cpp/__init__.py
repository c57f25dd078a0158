"""Follows C++ on symbolic integers, from the IR that clang makes of it."""
