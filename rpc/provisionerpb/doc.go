// Package provisionerpb holds the messages of a Terraform provisioner.
//
// The rest of it is generated from rpc/proto/muster/provisioner by `buf generate`.
package provisionerpb
