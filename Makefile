# `make test` needs only Go. The other targets say what they lack.

# The race detector needs a C compiler.
RACE := $(shell command -v "$$(go env CC)" >/dev/null && [ "$$(go env CGO_ENABLED)" = 1 ] && echo -race)
# It would otherwise wait for a second at the end of each package.
quick-exit = GORACE=atexit_sleep_ms=0

# Builds in any directory then share one cache.
export GOFLAGS := -trimpath $(GOFLAGS)

.PHONY: build test test-slow test-root interop soak pytorch damage-trials lint generate cross

build:
	CGO_ENABLED=0 go build -o muster .

test:
	$(quick-exit) go test $(RACE) -timeout 10m ./...

# tagged runs only the tests in files that have a build tag, with no network but loopback.
# Some load the whole machine, so their packages take turns, unless a third argument gives other flags.
tagged = go test -tags $(1) $(or $(3),-p 1) -count=1 -timeout $(2) -exec "$(CURDIR)/.ci/isolated" \
	-run "^($$(grep -rlE '^//go:build.*\b$(1)\b' --include='*_test.go' . | xargs sed -nE 's/^func (Test\w+)\(t .*/\1/p' | paste -sd'|'))$$" \
	$$(grep -rlE '^//go:build.*\b$(1)\b' --include='*_test.go' . | xargs dirname | sort -u)

# with-peers starts a command line that needs what .ci/install puts in place.
with-peers = tools=$$(bash .ci/install) && export PATH="$$tools:$$PATH" NODE_PATH="$$tools/../npm/node_modules" &&

test-slow:
	$(quick-exit) $(call tagged,slow,10m,-p 2 $(RACE))

test-root: machine-disk
	$(with-peers) $(call tagged,root,20m)

interop:
	$(with-peers) $(call tagged,interop,30m)

soak: damage-trials machine-disk pytorch
	$(with-peers) $(call tagged,soak,2h)

# It is large, and no other target needs it.
pytorch:
	/usr/bin/python3 -c 'import torch' 2>/dev/null || apt-get install -y -qq --no-install-recommends python3-torch

damage-trials:
	go test -count=1 -timeout 30m ./server/consensus/store -damage-trials 5000

# The linter's cache holds its findings by absolute path, which exclusions do not match from another checkout.
lint: export GOLANGCI_LINT_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/golangci-lint-$(firstword $(shell pwd | cksum))
lint: need-golangci-lint
	@unformatted=$$(gofmt -l .); [ -z "$$unformatted" ] || { echo "run gofmt -w on: $$unformatted"; exit 1; }
	go vet -tags slow,root,interop,soak ./...
	golangci-lint run ./...

generate: need-buf
	buf generate

# The results are thrown away, so they need no optimising.
cross:
	CGO_ENABLED=0 GOOS=linux GOARCH=arm64 go build -gcflags='all=-N -l -dwarf=false' -ldflags='-s -w' -o /dev/null .
	CGO_ENABLED=0 GOOS=darwin GOARCH=arm64 go build -gcflags='all=-N -l -dwarf=false' -ldflags='-s -w' -o /dev/null .
	CGO_ENABLED=0 GOOS=windows GOARCH=amd64 go build -gcflags='all=-N -l -dwarf=false' -ldflags='-s -w' -o /dev/null .

include $(wildcard mk/*.mk)

need-%:
	@command -v $* >/dev/null || { echo "$* is not on PATH; .ci/install puts it in place"; exit 1; }
