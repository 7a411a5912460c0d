# Both run the cufix that is installed: building it takes LLVM's development packages.
- id: cufix
  name: cufix
  description: Find data races and divergent barriers in CUDA source
  entry: cufix --force-exclude
  args: [--only, bugs]
  language: system
  files: \.(cu|cuh)$
  require_serial: true
- id: cufix-write
  name: cufix --write
  description: Fix data races and divergent barriers in CUDA source
  entry: cufix --force-exclude --write
  args: [--only, bugs]
  language: system
  files: \.(cu|cuh)$
  require_serial: true
