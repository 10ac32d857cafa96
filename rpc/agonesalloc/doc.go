// Package agonesalloc holds the messages, client and server interface of Agones' allocation service.
//
// The rest of it is generated from rpc/proto/allocation by `buf generate`.
package agonesalloc
