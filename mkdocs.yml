site_name: dglgcl
strict: true
exclude_docs: |
  *.py
  __pycache__/
theme:
  name: material
  font: false
validation:
  omitted_files: warn
  anchors: warn
markdown_extensions:
  - tables
  - pymdownx.superfences:
      custom_fences:
        - { name: mermaid, class: mermaid, format: !!python/name:pymdownx.superfences.fence_code_format "" }
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            force_inspection: true # A method's arguments come from its settings, when it is imported.
            show_root_heading: true
            show_source: false
            show_bases: false
            docstring_section_style: list
            heading_level: 3
            members_order: source
            filters: ["!^_"]
            docstring_options: { warn_unknown_params: false, warn_missing_types: false }
nav:
  - index.md
  - tutorial.md
  - Using it: [own-data.md, formats.md, tables.md, data.md, answers.md, command-line.md, library.md, runs.md, evaluation.md, fine-tuning.md, scale.md, gpu.md]
  - Methods: [methods.md, readout.md, propagation.md, sail.md, ftgcl.md, sublime.md, autogcl.md, structural.md]
  - api.md
  - benchmarks.md
  - Developing: [extending.md, architecture.md]
