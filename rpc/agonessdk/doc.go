// Package agonessdk holds the messages, client and server interface of Agones' SDK.
//
// The rest of it is generated from rpc/proto/agones/dev/sdk by `buf generate`.
package agonessdk
