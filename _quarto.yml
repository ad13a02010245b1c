format:
  html:
    # The default theme and MathML need nothing from the network.
    theme: [default, styles.scss]
    html-math-method: mathml
    highlight-style: github
    html-table-processing: none
    toc: true
    toc-depth: 4
    code-overflow: scroll
    grid:
      sidebar-width: 270px
      body-width: 880px
      margin-width: 230px

website:
  page-navigation: true
  search: true
  bread-crumbs: false
  sidebar:
    style: docked
    collapse-level: 2
    contents:
      - text: Overview
        href: index.ipynb
      - section: Chapters
        contents:
          - 01_subset_enumeration.ipynb
          - 02_compositional_testing.ipynb
          - 03_interaction_matrix.ipynb
          - 04_held_out_damping.ipynb
      - section: Guides
        contents:
          - guides/own_data.ipynb
          - guides/long_runs.ipynb
          - guides/calibration.ipynb
          - guides/speed.ipynb
          - guides/specification.ipynb
          - guides/contributing.ipynb
      - reference.ipynb
      - section: Library
        contents: library/**
