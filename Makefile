export HANGAR_TEST_PROGRAMS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/hangar-test

.PHONY: help build programs test test-unit test-e2e lint generate check-generated bench

help: ## List the tasks
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "%-24s %s\n", $$1, $$2 }' Makefile

build: ## Build bin/hangar
	go build -o bin/ ./cmd/hangar

programs: ## Install the real programs that the tests use
	hack/install-test-programs "$(HANGAR_TEST_PROGRAMS)"

test: test-unit test-e2e ## Install what the tests need, and run them all

test-unit: ## Run the tests that need no other program
	go test ./api/... ./cmd/... ./internal/...

test-e2e: programs ## Run the tests against real Kubernetes; RUN=regexp picks some
	go test -count=1 -timeout=30m -parallel=3 -run '$(RUN)' ./test/...

lint: programs ## Run go vet and golangci-lint
	go vet ./...
	"$(HANGAR_TEST_PROGRAMS)/bin/golangci-lint" run

generate: ## Write the CRDs, the deep-copy code and the reference pages
	go -C tools build -o ../bin/ sigs.k8s.io/controller-tools/cmd/controller-gen
	bin/controller-gen object crd paths=./api/... output:crd:dir=config/crd
	go run ./hack/reference docs

GENERATED = api config/crd docs/cli.md docs/api.md
checksums = find $(GENERATED) -type f | sort | xargs sha256sum

check-generated: ## Fail if a generated file or go.mod is out of date
	@before=$$($(checksums)) && $(MAKE) --no-print-directory generate && \
		{ [ "$$before" = "$$($(checksums))" ] || { echo "generated files were out of date; commit what make generate wrote"; exit 1; }; }
	go mod tidy -diff

bench: programs ## Measure Hangar beside its baselines; RUN=regexp picks some
	go test -count=1 -timeout=60m -run '^$$' -bench '$(or $(RUN),.)' -benchtime=1x ./bench
