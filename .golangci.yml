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
      dot-import-whitelist: [github.com/hangar-project/hangar/internal/testenv]
    revive:
      rules:
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,testing.TB"}]
        - name: exported
          arguments: [disableStutteringCheck]
        - name: package-comments
        - name: unused-parameter
    depguard:
      # Imports point down this list, never up. Each rule keeps one layer from all that lie below it.
      rules:
        api:
          files: ["**/api/**"]
          deny: [{pkg: github.com/hangar-project/hangar/internal, desc: the public API stands alone}]
        testenv:
          files: ["!$test", "!**/internal/testenv/**", "!**/test/lab/**", "!**/internal/runtime/contract/**"]
          deny: [{pkg: github.com/hangar-project/hangar/internal/testenv, desc: only tests may use it}]
        below-cli:
          files: ["**/internal/{embedded,install,operator,controller,metrics,dump,olm,standby,dryrun,guest,operation,node,machines,preflight,runtime,platform,konnectivity,controlplane,resolve,fleet,supervisor,gateway,egress,etcd,backup,catalog,machineconfig,ignition,payload,openshift,signin,clouds,release,mirrorset,registry,pki,workload,store,kinds,addons,background,health,home,idle,problem,splice,statefile,userfile,version}/**"]
          deny:
            - {pkg: github.com/hangar-project/hangar/internal/cli, desc: it lies in a higher layer}
        below-embedded:
          files: ["**/internal/{operator,controller,metrics,dump,olm,standby,dryrun,guest,operation,node,machines,preflight,runtime,platform,konnectivity,controlplane,resolve,fleet,supervisor,gateway,egress,etcd,backup,catalog,machineconfig,ignition,payload,openshift,signin,clouds,release,mirrorset,registry,pki,workload,store,kinds,addons,background,health,home,idle,problem,splice,statefile,userfile,version}/**"]
          deny:
            - {pkg: github.com/hangar-project/hangar/internal/embedded, desc: it lies in a higher layer}
            - {pkg: github.com/hangar-project/hangar/internal/install, desc: it lies in a higher layer}
        below-operator:
          files: ["**/internal/{controller,metrics,dump,olm,standby,dryrun,guest,operation,node,machines,preflight,runtime,platform,konnectivity,controlplane,resolve,fleet,supervisor,gateway,egress,etcd,backup,catalog,machineconfig,ignition,payload,openshift,signin,clouds,release,mirrorset,registry,pki,workload,store,kinds,addons,background,health,home,idle,problem,splice,statefile,userfile,version}/**"]
          deny:
            - {pkg: github.com/hangar-project/hangar/internal/operator, desc: it lies in a higher layer}
        below-controller:
          files: ["**/internal/{metrics,dump,olm,standby,dryrun,guest,operation,node,machines,preflight,runtime,platform,konnectivity,controlplane,resolve,fleet,supervisor,gateway,egress,etcd,backup,catalog,machineconfig,ignition,payload,openshift,signin,clouds,release,mirrorset,registry,pki,workload,store,kinds,addons,background,health,home,idle,problem,splice,statefile,userfile,version}/**"]
          deny:
            - {pkg: github.com/hangar-project/hangar/internal/controller, desc: it lies in a higher layer}
        below-metrics:
          files: ["**/internal/{guest,operation,node,machines,preflight,runtime,platform,konnectivity,controlplane,resolve,fleet,supervisor,gateway,egress,etcd,backup,catalog,machineconfig,ignition,payload,openshift,signin,clouds,release,mirrorset,registry,pki,workload,store,kinds,addons,background,health,home,idle,problem,splice,statefile,userfile,version}/**"]
          deny:
            - {pkg: github.com/hangar-project/hangar/internal/metrics, desc: it lies in a higher layer}
            - {pkg: github.com/hangar-project/hangar/internal/dump, desc: it lies in a higher layer}
            - {pkg: github.com/hangar-project/hangar/internal/olm, desc: it lies in a higher layer}
            - {pkg: github.com/hangar-project/hangar/internal/standby, desc: it lies in a higher layer}
            - {pkg: github.com/hangar-project/hangar/internal/dryrun, desc: it lies in a higher layer}
        below-guest:
          files: ["**/internal/{runtime,platform,konnectivity,controlplane,resolve,fleet,supervisor,gateway,egress,etcd,backup,catalog,machineconfig,ignition,payload,openshift,signin,clouds,release,mirrorset,registry,pki,workload,store,kinds,addons,background,health,home,idle,problem,splice,statefile,userfile,version}/**"]
          deny:
            - {pkg: github.com/hangar-project/hangar/internal/guest, desc: it lies in a higher layer}
            - {pkg: github.com/hangar-project/hangar/internal/operation, desc: it lies in a higher layer}
            - {pkg: github.com/hangar-project/hangar/internal/node, desc: it lies in a higher layer}
            - {pkg: github.com/hangar-project/hangar/internal/machines, desc: it lies in a higher layer}
            - {pkg: github.com/hangar-project/hangar/internal/preflight, desc: it lies in a higher layer}
        below-runtime:
          files: ["**/internal/{controlplane,resolve,fleet,supervisor,gateway,egress,etcd,backup,catalog,machineconfig,ignition,payload,openshift,signin,clouds,release,mirrorset,registry,pki,workload,store,kinds,addons,background,health,home,idle,problem,splice,statefile,userfile,version}/**"]
          deny:
            - {pkg: github.com/hangar-project/hangar/internal/runtime, desc: it lies in a higher layer}
            - {pkg: github.com/hangar-project/hangar/internal/platform, desc: it lies in a higher layer}
            - {pkg: github.com/hangar-project/hangar/internal/konnectivity, desc: it lies in a higher layer}
        below-controlplane:
          files: ["**/internal/{resolve,fleet,supervisor,gateway,egress,etcd,backup,catalog,machineconfig,ignition,payload,openshift,signin,clouds,release,mirrorset,registry,pki,workload,store,kinds,addons,background,health,home,idle,problem,splice,statefile,userfile,version}/**"]
          deny:
            - {pkg: github.com/hangar-project/hangar/internal/controlplane, desc: it lies in a higher layer}
        below-resolve:
          files: ["**/internal/{supervisor,gateway,egress,etcd,backup,catalog,machineconfig,ignition,payload,openshift,signin,clouds,release,mirrorset,registry,pki,workload,store,kinds,addons,background,health,home,idle,problem,splice,statefile,userfile,version}/**"]
          deny:
            - {pkg: github.com/hangar-project/hangar/internal/resolve, desc: it lies in a higher layer}
            - {pkg: github.com/hangar-project/hangar/internal/fleet, desc: it lies in a higher layer}
        below-supervisor:
          files: ["**/internal/{backup,catalog,machineconfig,ignition,payload,openshift,signin,clouds,release,mirrorset,registry,pki,workload,store,kinds,addons,background,health,home,idle,problem,splice,statefile,userfile,version}/**"]
          deny:
            - {pkg: github.com/hangar-project/hangar/internal/supervisor, desc: it lies in a higher layer}
            - {pkg: github.com/hangar-project/hangar/internal/gateway, desc: it lies in a higher layer}
            - {pkg: github.com/hangar-project/hangar/internal/egress, desc: it lies in a higher layer}
            - {pkg: github.com/hangar-project/hangar/internal/etcd, desc: it lies in a higher layer}
        below-ignition:
          files: ["**/internal/{openshift,signin,clouds,release,mirrorset,registry,pki,workload,store,kinds,addons,background,health,home,idle,problem,splice,statefile,userfile,version}/**"]
          deny:
            - {pkg: github.com/hangar-project/hangar/internal/backup, desc: it lies in a higher layer}
            - {pkg: github.com/hangar-project/hangar/internal/catalog, desc: it lies in a higher layer}
            - {pkg: github.com/hangar-project/hangar/internal/machineconfig, desc: it lies in a higher layer}
            - {pkg: github.com/hangar-project/hangar/internal/ignition, desc: it lies in a higher layer}
            - {pkg: github.com/hangar-project/hangar/internal/payload, desc: it lies in a higher layer}
        below-release:
          files: ["**/internal/{mirrorset,registry,pki,workload,store,kinds,addons,background,health,home,idle,problem,splice,statefile,userfile,version}/**"]
          deny:
            - {pkg: github.com/hangar-project/hangar/internal/openshift, desc: it lies in a higher layer}
            - {pkg: github.com/hangar-project/hangar/internal/signin, desc: it lies in a higher layer}
            - {pkg: github.com/hangar-project/hangar/internal/clouds, desc: it lies in a higher layer}
            - {pkg: github.com/hangar-project/hangar/internal/release, desc: it lies in a higher layer}
        below-mirrorset:
          files: ["**/internal/{registry,pki,workload,store,kinds,addons,background,health,home,idle,problem,splice,statefile,userfile,version}/**"]
          deny:
            - {pkg: github.com/hangar-project/hangar/internal/mirrorset, desc: it lies in a higher layer}
        below-registry:
          files: ["**/internal/{pki,workload,store,kinds,addons,background,health,home,idle,problem,splice,statefile,userfile,version}/**"]
          deny:
            - {pkg: github.com/hangar-project/hangar/internal/registry, desc: it lies in a higher layer}
        below-pki:
          files: ["**/internal/{background,health,home,idle,problem,splice,statefile,userfile,version}/**"]
          deny:
            - {pkg: github.com/hangar-project/hangar/internal/pki, desc: it lies in a higher layer}
            - {pkg: github.com/hangar-project/hangar/internal/workload, desc: it lies in a higher layer}
            - {pkg: github.com/hangar-project/hangar/internal/store, desc: it lies in a higher layer}
            - {pkg: github.com/hangar-project/hangar/internal/kinds, desc: it lies in a higher layer}
            - {pkg: github.com/hangar-project/hangar/internal/addons, desc: it lies in a higher layer}
        no-kubernetes-client:
          files: ["**/internal/{supervisor,gateway}/**"]
          deny:
            - {pkg: k8s.io/client-go, desc: these keep serving with no API server}
            - {pkg: sigs.k8s.io/controller-runtime, desc: these keep serving with no API server}
