# Both run the wheel that `additional_dependencies` names, or else the cufix that is installed.
- id: cufix
  name: cufix
  description: Find data races and divergent barriers in CUDA source
  entry: cufix --force-exclude
  args: [--only, bugs]
  language: python
  files: \.(cu|cuh|hip|py)$
  require_serial: true
- id: cufix-write
  name: cufix --write
  description: Fix data races and divergent barriers in CUDA source
  entry: cufix --force-exclude --write
  args: [--only, bugs]
  language: python
  files: \.(cu|cuh|hip|py)$
  require_serial: true
