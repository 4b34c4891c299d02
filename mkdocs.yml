site_name: pitchspec
hooks: [docs/generate/mkdocs_hooks.py]
strict: true
use_directory_urls: false
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
theme:
  name: readthedocs
  navigation_depth: 3
markdown_extensions:
  - toc: {permalink: true}
nav:
  - Home: README.md
  - docs/tutorial.md
  - Tasks:
      - docs/tasks/check-a-kernel.md
      - docs/tasks/sanitize-a-program.md
      - docs/tasks/read-a-finding.md
      - docs/tasks/add-an-op.md
      - docs/tasks/audit-a-library.md
      - docs/tasks/ci.md
      - docs/tasks/real-shapes.md
      - docs/tasks/custom-layer.md
      - docs/tasks/test-a-driver.md
      - docs/tasks/python.md
      - docs/tasks/find-an-element.md
  - Reference:
      - docs/reference/header.md
      - docs/reference/calls.md
      - docs/reference/language.md
      - docs/reference/standard-ops.md
      - docs/reference/ops.md
      - docs/reference/layouts.md
      - docs/reference/detectors.md
      - docs/reference/sanitizer.md
      - docs/reference/stand-ins.md
      - docs/reference/coverage.md
      - docs/reference/limitations.md
      - docs/reference/runs.md
      - docs/reference/runtimes.md
      - docs/reference/suites.md
      - docs/reference/libraries.md
  - Specification:
      - SPEC.md
      - spec/layouts.md
      - spec/types.md
      - spec/bounds.md
      - spec/standard-ops.md
      - spec/library-ops.md
      - spec/pitches.md
      - spec/kernels.md
      - spec/errata.md
  - Project:
      - docs/findings.md
      - docs/figures.md
      - docs/performance.md
      - docs/architecture.md
      - CONTRIBUTING.md
      - CHANGELOG.md
