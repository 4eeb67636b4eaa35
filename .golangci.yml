version: "2"
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/hangar-project/hangar]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
linters:
  default: standard
  enable: [bodyclose, containedctx, depguard, errorlint, misspell, nilerr, noctx, nolintlint, revive, unconvert]
  exclusions:
    presets: [std-error-handling]
  settings:
    staticcheck:
      # Errors are sentences for users, and may begin with a proper noun.
      checks: [all, -ST1005]
      dot-import-whitelist: [github.com/hangar-project/hangar/test/framework]
    revive:
      rules:
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,testing.TB"}]
        - name: exported
          arguments: [disableStutteringCheck]
        - name: package-comments
        - name: unused-parameter
    depguard:
      rules:
        api:
          list-mode: lax
          files: ["**/api/hangar/**", "**/api/hypershift/**"]
          deny:
            - {pkg: github.com/hangar-project/hangar/internal, desc: the public API stands alone}
        lib:
          list-mode: lax
          files: ["**/internal/lib/**"]
          allow:
            - github.com/hangar-project/hangar/internal/lib
          deny:
            - {pkg: github.com/hangar-project/hangar/internal, desc: lib knows nothing of clusters}
        framework:
          list-mode: lax
          files: ["**/internal/**", "!$test", "!**/internal/runtime/contract/**"]
          deny:
            - {pkg: github.com/hangar-project/hangar/test, desc: only tests may use it}
        no-kubernetes-client:
          files: ["**/internal/daemon/{supervisor,gateway}/**"]
          deny:
            - {pkg: k8s.io/client-go, desc: these keep serving with no API server}
            - {pkg: sigs.k8s.io/controller-runtime, desc: these keep serving with no API server}
