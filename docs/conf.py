"""`make docs` builds the manual as a site that needs no network, search included."""

project = "bertology"
author = copyright = "The bertology contributors"
extensions = ["myst_parser"]
myst_heading_anchors = 3
exclude_patterns = ["_build"]
smartquotes = False  # they would turn --flag into a dash
html_theme = "furo"
html_title = "bertology"
html_copy_source = False
html_show_search_summary = False  # a page that is opened as a file may not fetch the others
