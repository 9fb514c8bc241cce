# run, build and release need only Go. The other targets install or fetch what they lack.

GOLANGCI_VERSION := v2.15.0
GOLANGCI         := .cache/bin/golangci-lint
KAFKA            := .cache/kafka/.fetched
OLD_KAFKA        := .cache/kafka-3.9/.fetched
MIRROR           := .cache/mirror/.fetched
ZOOKEEPER        := .cache/zookeeper/.fetched
STREAMS          := .cache/streams/.fetched
CONSOLE_TOOLS    := .cache/console/.fetched
PROMTOOL         := .cache/bin/promtool

.PHONY: build run test test-all fuzz lint bench chaos release linter zookeeper clients

WEIR := bin/weir
build:
	CGO_ENABLED=0 go build -o $(WEIR) ./cmd/weir

# make run ARGS='--listen 127.0.0.1:9093'
run: build
	exec $(WEIR) serve $(ARGS)

# The end-to-end tests run programs that the test cache cannot see, hence -count=1.
# At full size packages take turns, since a chaos trial that is starved of CPU fails without having found anything.
test: PACE := -timeout 20m
test-all: PACE := -timeout 3h -p 1
test-all: export WEIR_TEST_FULL := 1
test test-all: $(KAFKA) $(OLD_KAFKA) zookeeper clients $(CONSOLE_TOOLS) $(PROMTOOL)
	tools/need.sh cc chromium ip jdk kcat mkfs.ext4 openssl strace
	go test -race -tags e2e -count=1 $(PACE) ./...
	go test -count=1 -run Alloc ./broker ./engine ./replication # the race detector allocates by itself

# Each fuzz test in turn; make test runs only their seeds. make fuzz FUZZ=Handlers FUZZTIME=10m
FUZZ     := .
FUZZTIME := 20s
fuzz:
	fuzzers=$$(grep -rEo --include='*_test.go' --exclude-dir=.cache '^func Fuzz[A-Za-z0-9_]+' . | sed 's/:func / /' | sort | grep -E '$(FUZZ)') || \
		{ echo 'No fuzz test matches $(FUZZ)' >&2; exit 1; }; \
	echo "$$fuzzers" | while read -r file name; do \
		go test -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 20x $(ARGS) "$$(dirname "$$file")" || exit; \
	done

lint: linter $(CONSOLE_TOOLS)
	$(GOLANGCI) run ./...
	.cache/console/node_modules/.bin/tsc -p tools/console
	go vet -tags e2e ./...
	CGO_ENABLED=0 GOOS=linux go build ./...
	CGO_ENABLED=0 GOOS=darwin GOARCH=arm64 go build ./...

# make bench ARGS='--row latency'
bench: build $(KAFKA) zookeeper
	tools/need.sh jdk kcat
	bin/weir bench compare --dir .cache --write BENCHMARKS.md $(ARGS)

# make chaos ARGS='-seeds 7 -duration 5m', or ARGS='-run Soak'. docs/safety.md has the rest.
chaos: zookeeper
	tools/need.sh jdk ip mkfs.ext4
	WEIR_TEST_FULL=1 go test -tags e2e -count=1 -timeout 0 -v ./e2e/chaos -run TestChaos $(ARGS)

# Archives, Debian packages and their checksums, in dist/. make release ARGS='-version 1.2.3 -platforms linux/arm64'
# Optimising the tool would take longer than running it.
release:
	CGO_ENABLED=0 go run -C tools/release -gcflags='github.com/...=-N -l -dwarf=false' . -checkout '$(CURDIR)' $(ARGS)

linter:
	@$(GOLANGCI) version --short 2>/dev/null | grep -qxF '$(GOLANGCI_VERSION:v%=%)' || \
		GOBIN='$(CURDIR)/.cache/bin' go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_VERSION)

$(KAFKA): tools/kafka/pom.xml
$(OLD_KAFKA): tools/kafka/pom-3.9.xml
$(STREAMS): tools/streams/pom.xml
$(MIRROR): tools/kafka/pom-mirror.xml
$(ZOOKEEPER): tools/zookeeper/pom.xml
$(KAFKA) $(OLD_KAFKA) $(STREAMS) $(MIRROR) $(ZOOKEEPER):
	tools/need.sh jdk mvn
	tools/jars.sh $(@D) $<
	touch $@

# Debian's package is used where it is installed.
zookeeper: $(if $(wildcard /usr/share/java/zookeeper.jar),,$(ZOOKEEPER))

# The outside clients that the end-to-end tests run.
clients: $(MIRROR) $(STREAMS) .cache/python/.fetched .cache/node/.fetched .cache/bin/kgo.test .cache/bin/sarama

.cache/python/.fetched: tools/clients/requirements.txt
	tools/need.sh python
	python3 -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet --no-deps --only-binary :all: -r $<
	touch $@

.cache/node/.fetched: tools/clients/package.json
$(CONSOLE_TOOLS): tools/console/package.json
.cache/node/.fetched $(CONSOLE_TOOLS):
	tools/need.sh npm
	mkdir -p $(@D)
	cp $< $(@D)
	cd $(@D) && npm install --silent --ignore-scripts --no-package-lock
	touch $@

$(PROMTOOL):
	tools/promtool.sh $@

.cache/bin/kgo.test: tools/clients/go.mod
	go test -C tools/clients -vet=off -c -o '$(CURDIR)/$@' github.com/twmb/franz-go/pkg/kgo

.cache/bin/sarama: tools/clients/go.mod tools/clients/sarama/main.go
	go build -C tools/clients -o '$(CURDIR)/$@' ./sarama
