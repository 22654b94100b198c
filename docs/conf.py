"""The manual as a site: sphinx-build -W docs build/site"""

project = "jostle"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_heading_anchors = 3
autodoc_typehints = "none"
napoleon_use_ivar = True
default_role = "literal"
html_theme = "furo"
html_title = "jostle"
