# One set of compiler flags for everything, so that all targets share one build cache.
export CGO_ENABLED := 0
export GOFLAGS += -trimpath

MODULES := . sandbox release test/appliers
GO_LDFLAGS := -s -w
GOLANGCI_LINT ?= $(CURDIR)/bin/golangci-lint
CONTROLLER_GEN ?= $(CURDIR)/bin/controller-gen

# each runs a command in every module that has code.
each = @set -e; for m in $(MODULES); do (cd $$m; echo "[$$m] $(1)"; $(1)); done

.DEFAULT_GOAL := build
.NOTPARALLEL:

.PHONY: help
help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-16s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

.PHONY: build cli
build: cli ## Build bin/daytwo and bin/daytwo-sandbox
	cd sandbox && go generate ./internal/crds && go build -ldflags='$(GO_LDFLAGS)' -o ../bin/daytwo-sandbox ./cmd/daytwo-sandbox

cli: ## Build bin/daytwo alone
	go build -ldflags='$(GO_LDFLAGS)' -o bin/daytwo ./cmd/daytwo

.PHONY: demo sandbox
demo: build ## Tell the whole story on a local cluster, and clean up
	DAYTWO_BIN=$(CURDIR)/bin go run ./test/demo

sandbox: build ## Run a local cluster with the operator until Ctrl-C; its kubeconfig is .sandbox/kubeconfig
	rm -rf .sandbox
	bin/daytwo-sandbox up --dir .sandbox --operator bin/daytwo $(SANDBOX_FLAGS)

.PHONY: test test-unit test-race test-e2e test-sandbox test-argocd test-live soak fuzz
# Collecting garbage less often saves the linker, the tests and the sandboxes a tenth of their CPU time.
GO_TEST := GOGC=400 go test -vet=off
# Some packages mostly wait, so four run at a time.
SANDBOX_TEST := DAYTWO_BIN=$(CURDIR)/bin $(GO_TEST) -count=1 -timeout=30m -p=4
# The longest go first, so that no core is idle at the end.
E2E_PACKAGES := $(addprefix ./test/e2e/,rollouts workerpool faults gitsync operator ...)
UNIT_PACKAGES := ./cmd/... ./api/... ./internal/... $(addprefix ./test/,layout reference roles)

# These modules' tests mostly wait, so they run side by side.
define test-modules
(cd release && $(SANDBOX_TEST) ./...) & release=$$!; \
(cd sandbox && $(GO_TEST) ./... && cd ../test/appliers && $(SANDBOX_TEST) ./flux); others=$$?; \
wait $$release && exit $$others
endef

# Packages of benchmarks have no tests, so they are not linked. verify compiles them.
test: build bin/promtool ## Run every test; it never touches the cluster of KUBECONFIG
	$(SANDBOX_TEST) $(E2E_PACKAGES) $$(go list ./... | grep -v /test/bench/)
	$(test-modules)

test-unit: ## Run the quick tests, which need no cluster
	$(GO_TEST) -short $(UNIT_PACKAGES)
	cd sandbox && $(GO_TEST) -short ./...

test-race: build ## Run the packages with concurrency, and the whole operator, under the race detector; needs a C compiler
	hack/race.sh ./test/e2e/faults ./test/e2e/managedresource

test-e2e: $(if $(KUBECONFIG),test-live,test-sandbox) ## Run the end-to-end tests on sandboxes or, given a KUBECONFIG, the safe ones there

test-live: cli
	DAYTWO_BIN=$(CURDIR)/bin DAYTWO_LIVE_KUBECONFIG='$(abspath $(KUBECONFIG))' go test -vet=off -count=1 -v ./test/e2e/live

soak: build ## Play fresh histories for SOAKTIME, then the fault test for ROUNDS commits; DAYTWO_SEED repeats a run
	export DAYTWO_BIN=$(CURDIR)/bin DAYTWO_SEED=$(or $(DAYTWO_SEED),$(shell date +%s)); \
	DAYTWO_SOAK_TIME=$(or $(SOAKTIME),30m) go test -vet=off -count=1 -timeout=0 -v ./test/e2e/histories; histories=$$?; \
	DAYTWO_SOAK=$(or $(ROUNDS),10) go test -vet=off -count=1 -timeout=0 -v ./test/e2e/faults && exit $$histories

fuzz: ## Run each fuzz target for FUZZTIME, or those that match FUZZ
	hack/fuzz.sh $(or $(FUZZTIME),30s) '$(FUZZ)'

test-sandbox: build
	$(SANDBOX_TEST) $(E2E_PACKAGES)
	$(test-modules)

# Argo CD shares no compiled package with the rest, so its module is checked here and not by verify.
test-argocd: build ## Build Argo CD, and run it against sandboxes; needs git
	cd tools/argocd && go mod tidy -diff && go vet .
	cd test/appliers && DAYTWO_BIN=$(CURDIR)/bin go test -vet=off -count=1 -timeout=1h ./argocd

include hack/release.mk

.PHONY: verify verify-gofmt verify-govet verify-lint verify-codegen verify-deps
verify: verify-gofmt verify-deps verify-codegen verify-govet verify-lint ## Run every static check

verify-gofmt: ## Check the formatting
	@unformatted=$$(gofmt -s -l .); test -z "$$unformatted" || { echo "run make update-gofmt for:" $$unformatted; exit 1; }

verify-govet: ## Run go vet
	$(call each,go vet ./...)

verify-lint: $(GOLANGCI_LINT) ## Run golangci-lint
	$(call each,$(GOLANGCI_LINT) run ./...)

verify-codegen: $(CONTROLLER_GEN) ## Check that the generated files are up to date
	@set -e; copy=$$(mktemp -d); trap 'rm -rf "$$copy"' EXIT; \
	mkdir $$copy/deploy; cp -R go.mod go.sum api $$copy; cp -R deploy/crds $$copy/deploy; \
	(cd $$copy && $(CURDIR)/hack/codegen.sh $(CONTROLLER_GEN)); \
	{ diff -ru api $$copy/api && diff -ru deploy/crds $$copy/deploy/crds; } || { echo "run make update-codegen"; exit 1; }

verify-deps: ## Check that go.mod and go.sum are tidy
	$(call each,go mod tidy -diff)

.PHONY: update update-roles update-reference update-gofmt update-codegen update-deps
update: update-codegen update-gofmt update-deps update-roles update-reference ## Bring every generated file up to date

update-roles: ## Grant the example roles what the models read
	go test -vet=off -count=1 ./test/roles -update

update-reference: ## Generate the manual's pages of commands, fields and metrics
	go test -vet=off -count=1 ./test/reference -update

update-gofmt: ## Format the source
	gofmt -s -w .

update-codegen: $(CONTROLLER_GEN) ## Regenerate deep copies and CRDs from api/
	hack/codegen.sh $(CONTROLLER_GEN)

update-deps: ## Tidy go.mod and go.sum
	$(call each,go mod tidy)

bin/promtool:
	hack/promtool.sh $@

$(CURDIR)/bin/golangci-lint: tools/go.mod
	cd tools && go build -ldflags='$(GO_LDFLAGS)' -o $@ github.com/golangci/golangci-lint/v2/cmd/golangci-lint

$(CURDIR)/bin/controller-gen: tools/go.mod
	cd tools && go build -ldflags='$(GO_LDFLAGS)' -o $@ sigs.k8s.io/controller-tools/cmd/controller-gen
