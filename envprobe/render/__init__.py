"""Turns what analysis found into reports.

wording/ writes the sentences, outline.py arranges them, and each format has a module that lays the
outline out. Nothing here counts or judges.
"""
