// Package terraform is the provider and the provisioner that OpenTofu and Terraform start
// as plugins. It reaches a cluster only through package api.
//
// Each resource is a kind: its fields, and how to read, write and remove it. resource.go
// and meaning.go give all kinds the same plans, drift, import and check-and-set.
//
// Every container's launcher is this binary too, so nothing here is built until it is asked for.
package terraform

import (
	"os"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"github.com/hashicorp/terraform-plugin-go/tfprotov5/tf5server"
	"google.golang.org/grpc"
)

// Source is how a configuration asks for the provider.
const Source = "muster-cluster/muster"

// The handshake of Terraform's plugin protocol.
const (
	protocolVersion = 5
	cookieName      = "TF_PLUGIN_MAGIC_COOKIE"
	cookie          = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2"
	maxMessageBytes = 256 << 20
)

// IsPlugin reports whether a process with these arguments was started as a plugin.
func IsPlugin(args []string) bool { return len(args) == 0 && os.Getenv(cookieName) == cookie }

// Serve answers as both plugins, since nothing says which is wanted, until it is told to end.
func Serve() {
	plugin.Serve(&plugin.ServeConfig{
		HandshakeConfig: plugin.HandshakeConfig{ProtocolVersion: protocolVersion, MagicCookieKey: cookieName, MagicCookieValue: cookie},
		Plugins: plugin.PluginSet{
			"provider":    &tf5server.GRPCProviderPlugin{Name: Source, GRPCProvider: newProviderServer},
			"provisioner": provisionerPlugin{},
		},
		GRPCServer: func(options []grpc.ServerOption) *grpc.Server {
			return grpc.NewServer(append(options, grpc.MaxRecvMsgSize(maxMessageBytes), grpc.MaxSendMsgSize(maxMessageBytes))...)
		},
		Logger: hclog.New(&hclog.LoggerOptions{Level: hclog.Warn, JSONFormat: true}),
	})
}
