// Package carriersdk holds the messages, client and server interface of Carrier's SDK.
//
// The rest of it is generated from rpc/proto/carrier/dev/sdk by `buf generate`.
package carriersdk
