# `buf generate` writes each file's code into the package that its go_package names.
version: v2
plugins:
  - local: [go, tool, protoc-gen-go]
    out: .
    opt: module=github.com/muster-cluster/muster
  - local: [go, tool, protoc-gen-go-grpc]
    out: .
    opt: module=github.com/muster-cluster/muster
