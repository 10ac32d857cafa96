// Package musterv1 holds the messages, clients and server interfaces of muster's
// gRPC API, which every agent serves on port 8502.
//
// The rest of it is generated from rpc/proto/muster/v1 by `buf generate`.
package musterv1
