version: "2"

run:
  build-tags: [interop, root, slow, soak]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - gocognit
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilnesserr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    gocognit:
      min-complexity: 30
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    generated: strict
    presets:
      - std-error-handling
    rules:
      # The harness is the vocabulary of the whole-binary tests, and of nothing else.
      - { path: ^e2e/, linters: [revive, staticcheck], text: "dot.imports" }
      - { path: ^e2e/harness/, linters: [revive], text: "^exported: " }

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes: [github.com/muster-cluster/muster]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
