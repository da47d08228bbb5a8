site_name: ggspatial
theme:
  name: material
  font: false
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
            heading_level: 3
            inherited_members: true
            show_bases: false
            show_root_heading: true
            show_source: false
markdown_extensions: [tables, pymdownx.superfences]
validation: {anchors: warn, omitted_files: warn}
nav:
  - index.md
  - method.md
  - layers.md
  - time.md
  - intervals.md
  - maps.md
  - borders.md
  - effects.md
  - roll.md
  - stations.md
  - rates.md
  - totals.md
  - hand-over.md
  - rasters.md
  - tuning.md
  - modelling.md
  - migrating.md
  - gwr.md
  - command-line.md
  - claims.md
  - benchmarks.md
  - scale.md
  - model-file.md
  - architecture.md
  - api.md
