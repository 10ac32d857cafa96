// Package agonesbeta holds the messages, client and server interface of Agones' counters and lists.
//
// The rest of it is generated from rpc/proto/agones/dev/sdk/beta by `buf generate`.
package agonesbeta
