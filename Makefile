export HANGAR_TEST_PROGRAMS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/hangar-test

.PHONY: help build demo image install uninstall run-local programs lab-programs check-programs lab test test-unit compile-unit test-race test-model test-e2e test-lab test-workers test-nodes test-openstack test-kube clusterapi-programs test-clusterapi test-aws test-openshift vm-lab test-vm test-helm test-containerd test-versions conformance conformance-quick dist soak soak-e2e soak-faults soak-openstack soak-kube soak-clusterapi compat lint generate check-generated bench fuzz example-cluster install-example-cluster

help: ## List the tasks
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "%-24s %s\n", $$1, $$2 }' Makefile

build: ## Build bin/hangar
	go build -o bin/ ./cmd/hangar

TARGETS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64

dist: build ## Build archives, Debian packages and their checksums in bin/dist; TARGETS=linux/amd64 picks systems
	hack/dist bin/hangar bin/dist $(TARGETS)

NODE_PACKAGES = containerd runc containernetworking-plugins iptables nftables uidmap

demo: build ## Start a cluster with one local node; installs what nodes need with apt-get, if that is missing
	@if bin/hangar doctor 2>&1 | grep -q 'apt-get install'; then \
		sudo=$$([ "$$(id -u)" = 0 ] || echo sudo); set -x; \
		$$sudo apt-get -qq update && $$sudo apt-get -qq install --no-install-recommends $(NODE_PACKAGES); fi
	bin/hangar up --cluster demo --nodes 1

IMAGE ?= oci:bin/image

image: build ## Make Hangar's image, with no container engine; IMAGE=repository[:tag] pushes it
	bin/hangar install image --to '$(IMAGE)' $(REGISTRY_FLAGS)

install: build ## Install on the cluster that kubectl points at, from IMAGE; FLAGS has further flags
	bin/hangar install --image "$$(bin/hangar install image --to '$(IMAGE)' $(REGISTRY_FLAGS))" --wait $(REGISTRY_FLAGS) $(FLAGS)

uninstall: build ## Take Hangar off that cluster
	bin/hangar uninstall

run-local: build ## Stop that cluster's operator, and run one from this checkout in its place
	$(KUBECTL) scale -n hangar-system deployment/hangar-operator --replicas=0
	bin/hangar operator --enable-leader-election --health-addr 127.0.0.1:8081 $(FLAGS)

programs: ## Get Kubernetes and the other real programs that the tests run
	hack/install-test-programs "$(HANGAR_TEST_PROGRAMS)" tests

lab-programs: programs
	hack/install-test-programs "$(HANGAR_TEST_PROGRAMS)" lab

check-programs:
	hack/install-test-programs "$(HANGAR_TEST_PROGRAMS)" checks

lab: ## Install containerd, Chromium and the rest of what the labs need; takes root and apt-get
	test/lab/worker-lab.sh install
	test/lab/openstack-lab.sh install
	command -v chromium || { apt-get -qq update && DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends chromium fonts-dejavu-core; }

# This is `go test`, and ends with a list of what was skipped and why.
GO_TEST = "$(HANGAR_TEST_PROGRAMS)/bin/gotestsum" --format-hide-empty-pkg --format=pkgname --
# The slowest come first, so that none is left to run alone at the end.
UNIT = $(shell go list -f '{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}}{{end}}' \
	./internal/controller/nodepool ./internal/runtime/kube ./internal/controller/... ./internal/guest/... \
	./api/... ./cmd/... ./config/... ./internal/... ./pkg/...)
# Linking the tests takes as long as running them, and go test skips it only for a binary that it finds at -o.
# So no two of these packages may have the same name.
KEEP_BINARIES = -ldflags='-s -w' -o 'bin/tests$(findstring -race,$(UNIT_FLAGS))/'

test: test-unit test-model test-e2e ## Run all the tests that an ordinary user can
	@echo "Not run: the suites that need root and a lab (make lab test-lab), and the long tests (make soak)."

test-unit: programs ## Run the tests beside the code, with the controller tests; RUN=regexp picks some
	@$(GO_TEST) $(KEEP_BINARIES) $(UNIT_FLAGS) -p=$$((2 * $$(nproc))) -run '$(RUN)' $(UNIT)

compile-unit:
	@go test -c $(KEEP_BINARIES) $(UNIT_FLAGS) $(UNIT)

test-race: ## Run test-unit with the race detector
	GORACE=atexit_sleep_ms=0 $(MAKE) test-unit UNIT_FLAGS=-race

SEQUENCES ?= 10

test-model: programs ## Drive random sequences of operations and faults through the controllers; SEQUENCES=10 says how many
	HANGAR_TEST_SEQUENCES=$(SEQUENCES) $(GO_TEST) -count=1 -timeout=60m ./test/model

test-e2e: programs ## Run the installed binary against real Kubernetes; RUN=regexp picks some
	$(GO_TEST) -count=1 -timeout=30m -parallel=4 -run '$(RUN)' ./test/e2e

test-lab: test-workers test-nodes test-openstack test-kube test-clusterapi conformance-quick ## Run the suites that need root and a lab

test-workers: lab-programs ## Run the tests of kubelets, operators and full disks, in the worker lab; RUN=regexp picks some
	$(GO_TEST) -count=1 -timeout=30m -p=2 -parallel=3 -run '$(RUN)' ./test/soak ./test/operators
	@# These run alone: on a saturated machine a kubelet that restarts may report NotReady for a moment.
	$(GO_TEST) -count=1 -timeout=30m -run '$(RUN)' ./test/workers

test-nodes: lab-programs ## Run the tests of local nodes, on the worker lab's network; RUN=regexp picks some
	$(GO_TEST) -count=1 -timeout=30m -run '$(RUN)' ./test/nodes

test-openstack: lab-programs ## Run the tests against a real OpenStack, in the labs; RUN=regexp picks some
	$(GO_TEST) -count=1 -timeout=40m -parallel=4 -run '$(RUN)' ./test/openstack

test-kube: lab-programs ## Run the tests of the Kubernetes runtime, in the worker lab; RUN=regexp picks some
	HANGAR_TEST_RUNTIME=kube $(GO_TEST) -count=1 -timeout=90m -parallel=3 -run 'TestOnKubernetes/($(RUN))' ./test/e2e

clusterapi-programs:
	hack/install-test-programs "$(HANGAR_TEST_PROGRAMS)" cluster-api

test-clusterapi: lab-programs clusterapi-programs ## Run the tests with Cluster API's real manager, in the worker lab; RUN=regexp picks some
	$(GO_TEST) -count=1 -timeout=60m -run '$(RUN)' ./test/clusterapi

test-aws: ## Build Cluster API's provider for AWS, and run it against moto
	hack/install-test-programs "$(HANGAR_TEST_PROGRAMS)" aws
	HANGAR_TEST_AWS=true $(MAKE) test-clusterapi RUN=AWS

test-openshift: lab-programs ## Run OpenShift's own operators against a cluster, in the worker lab; see CONTRIBUTING.md
	$(GO_TEST) -count=1 -timeout=90m -run '$(RUN)' ./test/openshift

vm-lab: ## Install QEMU, and build the image of a Debian machine; takes root and apt-get
	test/lab/vm-lab.sh install "$(HANGAR_TEST_PROGRAMS)/vm"

test-vm: lab-programs vm-lab ## Run the tests on a machine that boots under QEMU; RUN=regexp picks some
	$(GO_TEST) -count=1 -timeout=3h -run '$(RUN)' ./test/vm

test-helm: lab-programs ## Build Helm and cert-manager from their Go modules, and have one install the other on local nodes
	hack/install-test-programs "$(HANGAR_TEST_PROGRAMS)" helm
	HANGAR_TEST_HELM=true $(GO_TEST) -count=1 -timeout=30m -run TestHelm ./test/nodes

CONTAINERD_2 = $(HANGAR_TEST_PROGRAMS)/containerd-2

$(CONTAINERD_2):
	hack/install-test-programs "$(HANGAR_TEST_PROGRAMS)" containerd

test-containerd: $(CONTAINERD_2) ## Run test-workers and test-nodes with containerd 2, built from its Go module
	HANGAR_TEST_CONTAINERD='$(CONTAINERD_2)' $(MAKE) test-workers test-nodes

test-versions: lab-programs ## Upgrade a cluster with workers through every supported minor; builds those that conda-forge lacks
	for version in 1.32.3 $$(grep -hoP 'k8s.io/kubernetes v\K\S+' tools/kubernetes/*/go.mod); do \
		hack/install-test-programs "$(HANGAR_TEST_PROGRAMS)" kubernetes $$version || exit; done
	HANGAR_TEST_VERSIONS=true $(GO_TEST) -count=1 -timeout=2h -run TestEveryMinor ./test/workers

VERSION ?= 1.37.2
# The one version whose suite is pinned.
SUITE = 1.37.2
ON ?= lab
IMAGES ?= registry.k8s.io
CONFORMANCE = HANGAR_TEST_SUITE=$(SUITE) HANGAR_TEST_VERSION='$(VERSION)' HANGAR_TEST_FOCUS='$(FOCUS)' HANGAR_TEST_ON='$(ON)' \
	HANGAR_TEST_FOR='$(FOR)' HANGAR_TEST_IMAGES='$(IMAGES)' HANGAR_TEST_RESULTS='$(CURDIR)/bin/conformance/$(VERSION)-$(ON)' \
	go test -count=1 -timeout=0 -v ./test/conformance

.PHONY: conformance-programs
conformance-programs:
	test/lab/conformance-lab.sh install "$(HANGAR_TEST_PROGRAMS)/conformance-$(SUITE)" tools/kubernetes/$(basename $(SUITE))

conformance: lab-programs conformance-programs $(CONTAINERD_2) ## Run Kubernetes' conformance suite, going on from the last run; see docs/conformance.md
	hack/install-test-programs "$(HANGAR_TEST_PROGRAMS)" kubernetes '$(VERSION)'
	HANGAR_TEST_CONTAINERD='$(CONTAINERD_2)' $(CONFORMANCE)

conformance-quick: VERSION = 1.34.3
conformance-quick: IMAGES = stand-ins
conformance-quick: FOCUS = quick
conformance-quick: lab-programs conformance-programs ## Run a few of those specs from each group, on the newest Kubernetes that needs no build
	rm -rf 'bin/conformance/$(VERSION)-$(ON)'
	$(CONFORMANCE)

soak: test-race soak-e2e soak-faults soak-openstack soak-kube soak-clusterapi ## Run the long tests
	$(MAKE) test-model SEQUENCES=200

soak-e2e: ## Run test-e2e, test-workers and test-nodes with their long tests, such as certificates that renew under load
	HANGAR_TEST_SOAK=true $(MAKE) test-e2e test-workers test-nodes

soak-openstack: ## Kill the operator after each call to OpenStack, and have each call fail
	HANGAR_TEST_SOAK=true $(MAKE) test-openstack RUN='TestTheOperatorIsKilled|TestACloudThatFails'

soak-faults: lab-programs ## Throw random faults at several clusters, in the worker lab; FOR=10m and SEED=1 vary that
	HANGAR_TEST_SOAK=true HANGAR_TEST_FAULTS_FOR=$(or $(FOR),10m) HANGAR_TEST_SEED=$(SEED) go test -count=1 -timeout=0 -v -run TestFaults ./test/soak

soak-kube: ## Run test-kube with three replicas, sleep, add-ons, OpenShift's manifests, upgrades, rollbacks and a move
	HANGAR_TEST_SOAK=true $(MAKE) test-kube

soak-clusterapi: ## Run test-clusterapi with scaling, a rollout, an upgrade, a move, and NodePools
	HANGAR_TEST_SOAK=true $(MAKE) test-clusterapi

compat: lab-programs ## Open a home, a backup, servers and an installation on Kubernetes of the commit FROM with this checkout's Hangar
	@[ -n '$(FROM)' ] || { echo "name a commit: make compat FROM=<commit>"; exit 2; }
	@old=$$(mktemp -d) && trap 'rm -rf "$$old"' EXIT && chmod 755 "$$old" && git archive --output "$$old/source.tar" '$(FROM)' && tar -xf "$$old/source.tar" -C "$$old" && \
		go -C "$$old" build -o hangar ./cmd/hangar && export HANGAR_TEST_OLD="$$old/hangar" && \
		go test -count=1 -v -run TestWhatAnOlderHangarStored ./test/e2e && \
		go test -count=1 -v -run TestTheServersOfAnOlderHangar ./test/openstack && \
		HANGAR_TEST_RUNTIME=kube go test -count=1 -timeout=30m -v -run TestWhatAnOlderHangarInstalled ./test/e2e

# Each checkout has its own cache: a shared one holds other checkouts' paths, where the linter then looks for exceptions.
lint: check-programs ## Run go vet and golangci-lint, and check that Hangar builds for macOS and Windows
	go vet ./...
	go -C tools build -o ../bin/ ./portable
	bin/portable ./cmd/hangar darwin/arm64 windows/amd64
	GOLANGCI_LINT_CACHE="$(HANGAR_TEST_PROGRAMS)/lint$(CURDIR)" "$(HANGAR_TEST_PROGRAMS)/bin/golangci-lint" run
	cd tools && GOLANGCI_LINT_CACHE="$(HANGAR_TEST_PROGRAMS)/lint$(CURDIR)" "$(HANGAR_TEST_PROGRAMS)/bin/golangci-lint" run ./portable

generate: check-programs ## Write the CRDs, the deep-copy and gRPC code, and the reference pages
	go -C tools build -o ../bin/ tool
	"$(HANGAR_TEST_PROGRAMS)/bin/buf" generate --template internal/olm/catalog/api/buf.gen.yaml
	bin/controller-gen object crd 'paths={./api/hangar/...,./api/hypershift/...}' output:crd:dir=config/crd
	bin/controller-gen object crd paths=./api/clusterapi/... output:crd:dir=config/clusterapi
	bin/controller-gen rbac:roleName=hangar-operator paths=./internal/... output:rbac:dir=config/rbac
	go run ./hack/reference docs config/default/hangar.yaml

GENERATED = api internal/olm/catalog/api config/crd config/clusterapi config/rbac config/default docs/cli.md docs/api.md
checksums = find $(GENERATED) -type f | sort | xargs sha256sum

check-generated: ## Fail if a generated file or go.mod is out of date
	@before=$$($(checksums)) && $(MAKE) --no-print-directory generate && \
		{ [ "$$before" = "$$($(checksums))" ] || { echo "generated files were out of date; commit what make generate wrote"; exit 1; }; }
	go mod tidy -diff

# Without -v, go test does not mention a benchmark that was skipped.
bench: lab-programs ## Measure Hangar beside its baselines; RUN=regexp picks some
	go test -count=1 -timeout=0 -v -run '^$$' -bench '$(or $(RUN),.)' -benchtime=1x -p=1 ./bench/...

fuzz: ## Fuzz each reader of untrusted input for FUZZTIME (30s)
	@for target in release/FuzzRelease release/mirrorset/FuzzMirrorSets release/registry/FuzzPullSecret release/registry/FuzzReference; do \
		go test -run '^$$' -fuzz "^$${target##*/}$$" -fuzztime $(or $(FUZZTIME),30s) ./internal/$${target%/*} || exit; done

EXAMPLE ?= config/examples
KUBECTL ?= kubectl

example-cluster: ## Print the example cluster; PULL_SECRET=file and SSH_KEY=file fill its Secrets
	@if [ -n "$$PULL_SECRET" ]; then install -m 600 "$$PULL_SECRET" "$(EXAMPLE)/pull-secret"; fi
	@if [ -n "$$SSH_KEY" ]; then install -m 600 "$$SSH_KEY" "$(EXAMPLE)/ssh-key.pub"; fi
	@[ -e "$(EXAMPLE)/pull-secret" ] || echo '{"auths": {}}' >"$(EXAMPLE)/pull-secret"
	@touch "$(EXAMPLE)/ssh-key.pub"
	@$(KUBECTL) kustomize "$(EXAMPLE)"

install-example-cluster: ## Apply the example cluster to the management side that kubectl points at
	@$(MAKE) --no-print-directory example-cluster >/dev/null
	$(KUBECTL) apply -k "$(EXAMPLE)"
