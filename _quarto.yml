format:
  html:
    # The default theme and MathML need nothing from the network.
    theme: [default, styles.scss]
    html-math-method: mathml
    css: fonts/fonts.css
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
          - 05_ablation_under_noise.ipynb
      - section: Guides
        contents:
          - guides/own_data.ipynb
          - guides/paper.ipynb
          - guides/curves.ipynb
          - guides/long_runs.ipynb
          - guides/calibration.ipynb
          - guides/speed.ipynb
          - guides/specification.ipynb
          - guides/contributing.ipynb
      - reference.ipynb
      # The folders are in the order of the layers, from the lowest. Each finds its own pages.
      - section: Library
        contents:
          - section: Markup
            contents: library/markup/**
          - section: Data sets
            contents: library/datasets/**
          - section: Landscape
            contents: library/landscape/**
          - section: Refitting
            contents: library/refit/**
          - section: Functions
            contents: library/functions/**
          - section: Runs
            contents: library/runs/**
          - section: Search
            contents: library/search/**
          - section: Inference
            contents: library/inference/**
          - section: Report
            contents: library/report/**
          - section: Held-out studies
            contents: library/held_out/**
          - section: Top-level modules
            contents: library/*.ipynb
