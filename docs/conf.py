from importlib import metadata

project = "optsplit"
copyright = "the optsplit authors"
release = metadata.version("optsplit")
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["_build"]
myst_heading_anchors = 2
autodoc_member_order = "bysource"
autodoc_typehints = "none"
html_theme = "pydata_sphinx_theme"
html_title = "optsplit"
html_show_sourcelink = False
html_theme_options = {"header_links_before_dropdown": 8}
html_sidebars = {"*": [], "how-to/*": ["sidebar-nav-bs"]}
