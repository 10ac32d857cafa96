# `make test` needs only Go. The other targets say what they lack.

# The race detector needs a C compiler.
RACE := $(shell command -v "$$(go env CC)" >/dev/null && [ "$$(go env CGO_ENABLED)" = 1 ] && echo -race)

.PHONY: build test lint generate cross

build:
	CGO_ENABLED=0 go build -trimpath -o muster .

test:
	go test $(RACE) -timeout 10m ./...

lint: need-golangci-lint
	@unformatted=$$(gofmt -l .); [ -z "$$unformatted" ] || { echo "run gofmt -w on: $$unformatted"; exit 1; }
	go vet ./...
	golangci-lint run ./...

generate: need-buf
	buf generate

cross:
	CGO_ENABLED=0 GOOS=darwin GOARCH=arm64 go build -o /dev/null .
	CGO_ENABLED=0 GOOS=windows GOARCH=amd64 go build -o /dev/null .

need-%:
	@command -v $* >/dev/null || { echo "$* is not on PATH; .ci/install puts it in place"; exit 1; }
