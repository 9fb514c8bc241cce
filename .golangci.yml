version: "2"

run:
  build-tags: [e2e]
  allow-parallel-runners: true

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - forbidigo
    - gocheckcompilerdirectives
    - gocritic
    - godox
    - intrange
    - misspell
    - nilnesserr
    - nolintlint
    - revive
    - unconvert
    - usetesting
    - wastedassign
  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^testing\.(T|B|F|TB)\.Skip(f|Now)?$
          msg: a test that cannot run must fail
    gocritic:
      disabled-checks: [ifElseChain]
    govet:
      enable: [nilness, unusedwrite]
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: error-return
        - name: error-strings
        - name: errorf
        - name: exported
          arguments: [disableStutteringCheck]
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: superfluous-else
        - name: unreachable-code
        - name: var-declaration
    # Import directions: each layer names the layers below it. Tests may reach for any helper.
    depguard:
      rules:
        internal:
          list-mode: lax
          files: ["${config-path}/internal/**", "!$test"]
          deny: &ours
            - pkg: github.com/weir-mq/weir
              desc: it is not below this layer (see docs/architecture.md)
          allow:
            - github.com/weir-mq/weir/internal/certs
            - github.com/weir-mq/weir/internal/refusal
            - github.com/weir-mq/weir/internal/textfile
        wire:
          list-mode: lax
          files: ["${config-path}/wire/**", "!$test"]
          deny: *ours
          allow:
            - github.com/weir-mq/weir/internal
            - github.com/weir-mq/weir/wire
        find:
          list-mode: lax
          files: ["${config-path}/find/**", "!$test"]
          deny: *ours
          allow:
            - github.com/weir-mq/weir/internal
            - github.com/weir-mq/weir/wire
        netpoll:
          list-mode: lax
          files: ["${config-path}/netpoll/**", "!$test"]
          deny: *ours
          allow:
            - github.com/weir-mq/weir/internal
            - github.com/weir-mq/weir/netpoll
        engine:
          list-mode: lax
          files: ["${config-path}/engine/**", "!$test"]
          deny: *ours
          allow:
            - github.com/weir-mq/weir/internal
            - github.com/weir-mq/weir/wire/record
            - github.com/weir-mq/weir/engine
        replication:
          list-mode: lax
          files: ["${config-path}/replication/**", "!$test"]
          deny: *ours
          allow:
            - github.com/weir-mq/weir/internal
            - github.com/weir-mq/weir/wire
            - github.com/weir-mq/weir/engine
            - github.com/weir-mq/weir/replication
        coord:
          list-mode: lax
          files: ["${config-path}/coord/**", "!$test"]
          deny: *ours
          allow:
            - github.com/weir-mq/weir/internal
            - github.com/weir-mq/weir/wire
            - github.com/weir-mq/weir/netpoll
            - github.com/weir-mq/weir/engine
            - github.com/weir-mq/weir/replication
            - github.com/weir-mq/weir/coord
        broker:
          list-mode: lax
          files: ["${config-path}/broker/**", "!$test"]
          deny: *ours
          allow:
            - github.com/weir-mq/weir/internal
            - github.com/weir-mq/weir/wire
            - github.com/weir-mq/weir/netpoll
            - github.com/weir-mq/weir/engine
            - github.com/weir-mq/weir/replication
            - github.com/weir-mq/weir/coord
            - github.com/weir-mq/weir/find
            - github.com/weir-mq/weir/broker
        bench:
          list-mode: lax
          files: ["${config-path}/bench/**", "!$test"]
          deny: *ours
          allow:
            - github.com/weir-mq/weir/internal
            - github.com/weir-mq/weir/wire
            - github.com/weir-mq/weir/find
            - github.com/weir-mq/weir/bench

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
