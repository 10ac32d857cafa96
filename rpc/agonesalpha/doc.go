// Package agonesalpha holds the messages, client and server interface of Agones' player tracking.
//
// The rest of it is generated from rpc/proto/agones/dev/sdk/alpha by `buf generate`.
package agonesalpha
