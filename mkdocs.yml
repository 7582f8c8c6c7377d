site_name: template-algebra
strict: true
hooks: [docs/site.py]
exclude_docs: "*.py"
validation:
  anchors: warn
  unrecognized_links: warn
  omitted_files: warn
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections, search.highlight]
extra_css: [site.css]
markdown_extensions:
  - pymdownx.superfences
  - toc: {permalink: true}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_section_style: list
            docstring_options: {warn_missing_types: false, warn_unknown_params: false}
            extensions: [docs/site.py:FencedExamples]
            filters: ["!^_", "^__(init|call)__$"]
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_attribute_values: false
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
nav:
  - Home: index.md
  - Start: [concepts.md, define-a-task.md, gallery.md, coming-from.md]
  - Write a task: [sequences.md, rules.md, inference.md, laws.md]
  - Fill a hole: [families.md, networks.md, hard-data.md, own-family.md]
  - Scale up: [long-fits.md, engine.md]
  - Ready-made problems:
      [mipll.md, mipll-analysis.md, mipll-paper.md, regular.md, traces.md, scenes.md, collage.md, miatt.md, files.md]
  - Look up: [figures.md, limits.md, architecture.md]
  - Reference: reference.md
