title: Classification with unequal and uncertain costs
author: the cbc authors
copyright: "2027"
only_build_toc_files: true
exclude_patterns: [_build, ".*", "**.ipynb_checkpoints"]

execute:
  execute_notebooks: cache # which book/_ext/running.py fills afresh for each build
  timeout: 1800
  stderr_output: error

parse:
  myst_enable_extensions: [amsmath, colon_fence, deflist, dollarmath]

sphinx:
  local_extensions:
    notebook_outputs: book/_ext
    portable_markup: book/_ext
    api_entries: book/_ext
    publishing: book/_ext
    running: book/_ext
  recursive_update: true
  config:
    # Jupyter Book's own list has sphinx_thebe, which puts a script error on every page.
    extensions:
      - jupyter_book
      - myst_nb
      - sphinx.ext.autodoc
      - sphinx.ext.napoleon
      - sphinx.ext.viewcode
      - sphinx-mathjax-offline
      - sphinx_book_theme
      - sphinx_comments
      - sphinx_copybutton
      - sphinx_design
      - sphinx_external_toc
      - sphinx_proof
      - sphinx_togglebutton
      - notebook_outputs
      - portable_markup
      - api_entries
      - publishing
      - running
    language: en
    autodoc_member_order: bysource
    autodoc_typehints: none
    napoleon_google_docstring: false
    napoleon_custom_sections: [[Attributes, params_style]]
    strip_signature_backslash: true # keeps the underscore of threshold_
    napoleon_use_param: false
    napoleon_use_rtype: false
    toc_object_entries_show_parents: hide
    default_role: literal
    myst_heading_anchors: 3
    nb_execution_show_tb: true
    nb_merge_streams: true
    nb_render_markdown_format: myst
    nb_code_prompt_show: Show code
    nb_code_prompt_hide: Hide code
    html_context: {default_mode: auto}
    html_static_path: [book/_static]
    html_css_files: [book.css]
    html_js_files: [scrolling.js]
    html_search_scorer: book/_static/search.js
    html_theme_options:
      navbar_persistent: [] # removes a second search box
      use_fullscreen_button: false
      use_download_button: false # a notebook alone does not run; see get.md
