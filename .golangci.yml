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
      dot-import-whitelist: [github.com/hangar-project/hangar/test/framework, github.com/hangar-project/hangar/test/system]
    revive:
      rules:
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,testing.TB"}]
        - name: exported
          arguments: [disableStutteringCheck]
        - name: package-comments
        - name: unused-parameter
    depguard:
      # Imports point down the list of layers: each rule denies the layers above its own, and allows its few
      # exceptions by name.
      rules:
        bootstrap:
          list-mode: lax
          files: ["**/internal/bootstrap/**", "!$test"]
          deny:
            - &cli {pkg: github.com/hangar-project/hangar/internal/cli, desc: it is a higher layer}
        console:
          list-mode: lax
          files: ["**/internal/console/**", "!$test"]
          deny: [*cli]
        operator:
          list-mode: lax
          files: ["**/internal/operator/**", "!$test"]
          deny: [
            *cli,
            &bootstrap {pkg: github.com/hangar-project/hangar/internal/bootstrap, desc: it is a higher layer},
          ]
        controller:
          list-mode: lax
          files: ["**/internal/controller/**", "!$test", "!**/controllertest/**"]
          deny: [
            *cli, *bootstrap,
            &operator {pkg: github.com/hangar-project/hangar/internal/operator, desc: it is a higher layer},
          ]
        validation:
          list-mode: lax
          files: ["**/internal/validation/**", "**/internal/fleet/**", "!$test"]
          deny: [
            *cli, *bootstrap, *operator,
            &controller {pkg: github.com/hangar-project/hangar/internal/controller, desc: it is a higher layer},
          ]
        distro:
          list-mode: lax
          files: ["**/internal/distro/**", "!$test"]
          deny: [
            *cli, *bootstrap, *operator, *controller,
            &validation {pkg: github.com/hangar-project/hangar/internal/validation, desc: it is a higher layer},
          ]
        platform:
          list-mode: lax
          files: ["**/internal/platform/**", "!$test"]
          deny: [
            *cli, *bootstrap, *operator, *controller, *validation,
            &distro {pkg: github.com/hangar-project/hangar/internal/distro, desc: it is a higher layer},
          ]
          allow:
            # The add-ons' names.
            - github.com/hangar-project/hangar/internal/distro/kubernetes/addons$
        nodepool:
          list-mode: lax
          files: ["**/internal/nodepool/**", "!$test"]
          deny: [
            *cli, *bootstrap, *operator, *controller, *validation, *distro,
            &platform {pkg: github.com/hangar-project/hangar/internal/platform, desc: it is a higher layer},
          ]
          allow:
            # Any layer may ask the Distribution seam.
            - github.com/hangar-project/hangar/internal/distro$
            # An OpenShift worker's configuration is made of its objects, and rendered by its own binaries.
            - github.com/hangar-project/hangar/internal/distro/openshift$
            - github.com/hangar-project/hangar/internal/distro/openshift/machineconfig$
        guest:
          list-mode: lax
          files: ["**/internal/guest/**", "!$test"]
          deny: [
            *cli, *bootstrap, *operator, *controller, *validation, *distro, *platform,
            &nodepool {pkg: github.com/hangar-project/hangar/internal/nodepool, desc: it is a higher layer},
          ]
          allow:
            # Any layer may ask the Distribution seam.
            - github.com/hangar-project/hangar/internal/distro$
            # The objects that are applied in a cluster.
            - github.com/hangar-project/hangar/internal/distro/kubernetes/addons$
            - github.com/hangar-project/hangar/internal/distro/openshift$
            # The protocol that workers speak.
            - github.com/hangar-project/hangar/internal/nodepool/ignition$
        controlplane:
          list-mode: lax
          files: ["**/internal/controlplane/**", "!$test"]
          deny: [
            *cli, *bootstrap, *operator, *controller, *validation, *distro, *platform, *nodepool,
            &guest {pkg: github.com/hangar-project/hangar/internal/guest, desc: it is a higher layer},
          ]
          allow:
            # Any layer may ask the Distribution seam.
            - github.com/hangar-project/hangar/internal/distro$
            # The add-ons' names.
            - github.com/hangar-project/hangar/internal/distro/kubernetes/addons$
            # Formats of the Secrets and ConfigMaps that a spec names.
            - github.com/hangar-project/hangar/internal/distro/openshift$
            - github.com/hangar-project/hangar/internal/distro/openshift/signin$
            - github.com/hangar-project/hangar/internal/nodepool/ignition$
            - github.com/hangar-project/hangar/internal/platform/openstack/clouds$
            # Package standby applies a payload before there is a cluster, and so a controller.
            - github.com/hangar-project/hangar/internal/guest$
            - github.com/hangar-project/hangar/internal/guest/cache$
            - github.com/hangar-project/hangar/internal/guest/payload$
        runtime:
          list-mode: lax
          files: ["**/internal/runtime/**", "!$test"]
          deny: [
            *cli, *bootstrap, *operator, *controller, *validation, *distro, *platform, *nodepool, *guest,
            &controlplane {pkg: github.com/hangar-project/hangar/internal/controlplane, desc: it is a higher layer},
          ]
        olm:
          list-mode: lax
          files: ["**/internal/olm/**", "!$test"]
          deny: [
            *cli, *bootstrap, *operator, *controller, *validation, *distro, *platform, *nodepool, *guest,
            *controlplane,
            &runtime {pkg: github.com/hangar-project/hangar/internal/runtime, desc: it is a higher layer},
          ]
        release:
          list-mode: lax
          files: ["**/internal/release/**", "!$test"]
          deny: [
            *cli, *bootstrap, *operator, *controller, *validation, *distro, *platform, *nodepool, *guest,
            *controlplane, *runtime,
            &olm {pkg: github.com/hangar-project/hangar/internal/olm, desc: it is a higher layer},
          ]
          allow:
            # Package pin asks the seams what to fetch.
            - github.com/hangar-project/hangar/internal/distro$
            - github.com/hangar-project/hangar/internal/distro/openshift/machineconfig$
            - github.com/hangar-project/hangar/internal/runtime$
            # The built-in release's manifests.
            - github.com/hangar-project/hangar/internal/distro/kubernetes/addons$
        daemon:
          list-mode: lax
          files: ["**/internal/daemon/**", "!$test"]
          deny: [
            *cli, *bootstrap, *operator, *controller, *validation, *distro, *platform, *nodepool, *guest,
            *controlplane, *runtime, *olm,
            &release {pkg: github.com/hangar-project/hangar/internal/release, desc: it is a higher layer},
          ]
          allow:
            # The formats and names that these processes share with the operator.
            - github.com/hangar-project/hangar/internal/controlplane/pki$
            - github.com/hangar-project/hangar/internal/distro/kubernetes/addons$
            - github.com/hangar-project/hangar/internal/nodepool/ignition$
            - github.com/hangar-project/hangar/internal/nodepool/configclient$
            - github.com/hangar-project/hangar/internal/nodepool/rollout$
            - github.com/hangar-project/hangar/internal/runtime/workload$
            # The node agent keeps and checks the binaries of a worker.
            - github.com/hangar-project/hangar/internal/release/registry$
            - github.com/hangar-project/hangar/internal/release/store$
        kinds:
          list-mode: lax
          files: ["**/internal/kinds/**", "!$test"]
          deny: [
            *cli, *bootstrap, *operator, *controller, *validation, *distro, *platform, *nodepool, *guest,
            *controlplane, *runtime, *olm, *release,
            &daemon {pkg: github.com/hangar-project/hangar/internal/daemon, desc: it is a higher layer},
          ]
        lib:
          list-mode: lax
          files: ["**/internal/lib/**"]
          allow:
            - github.com/hangar-project/hangar/internal/lib
          deny:
            - {pkg: github.com/hangar-project/hangar/internal, desc: lib knows nothing of clusters}
        api:
          list-mode: lax
          files: ["**/api/hangar/**", "**/api/hypershift/**"]
          deny:
            - {pkg: github.com/hangar-project/hangar/internal, desc: the public API stands alone}
        framework:
          list-mode: lax
          files: ["**/internal/**", "!$test", "!**/internal/runtime/contract/**", "!**/controllertest/**"]
          deny:
            - {pkg: github.com/hangar-project/hangar/test, desc: only tests may use it}
        no-kubernetes-client:
          files: ["**/internal/daemon/{supervisor,gateway}/**"]
          deny:
            - {pkg: k8s.io/client-go, desc: these keep serving with no API server}
            - {pkg: sigs.k8s.io/controller-runtime, desc: these keep serving with no API server}
