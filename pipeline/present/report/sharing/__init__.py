"""A run as a page to share may see it: without what rests on fewer than five cases.

The pages are written from these views, so that a new table or sentence is covered too.
"""
