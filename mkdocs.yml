site_name: Markova
site_dir: build/site
docs_dir: build/pages  # docs/build.py fills it
use_directory_urls: false  # so that the pages open from a folder
theme:
  font: false
  features: [content.code.copy, navigation.sections]
markdown_extensions: [pymdownx.highlight, pymdownx.superfences, toc]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
            docstring_options: {warn_missing_types: false, warn_unknown_params: false}
nav:
  - Start:
      - index.md
      - tutorial.md
      - from-other-packages.md
      - 中文: README.zh.md
  - Chains:
      - chains.md
      - higher-order.md
      - continuous.md
      - pagerank.md
      - attribution.md
  - Hidden states:
      - hmm.md
      - hierarchies.md
  - Decisions:
      - mdp.md
      - pomdp.md
  - Inference:
      - mcmc.md
      - graphical.md
  - Language and speech:
      - language-models.md
      - labelling.md
      - chinese.md
      - speech.md
  - Reference:
      - data.md
      - scale.md
      - command-line.md
      - commands.md
      - api.md
      - performance.md
      - architecture.md
      - CHANGELOG.md
