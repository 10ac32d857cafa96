// Package terraform is the provider and the provisioner that OpenTofu and Terraform start
// as plugins. It reaches a cluster only through package api.
//
// Each resource is a kind: its fields, and how to read, write and remove it. resource.go
// and meaning.go give all kinds the same plans, drift, import and check-and-set.
//
// Every container's launcher is this binary too, so nothing here is built until it is asked for.
package terraform

import (
	"cmp"
	"context"
	"errors"
	"os"
	"sync"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"github.com/hashicorp/terraform-plugin-framework/datasource"
	framework "github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/provider/metaschema"
	"github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-go/tfprotov5/tf5server"
	"github.com/zclconf/go-cty/cty"
	"google.golang.org/grpc"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/structs"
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

const typePrefix = "muster_"

var kinds = sync.OnceValue(func() []*kind {
	return []*kind{fleetKind(), jobKind(), queueKind(), nodeKind(), serviceKind(), keysKind(), policyKind(), tokenKind()}
})

// connectionFields say how the provider, or the provisioner, reaches a cluster.
func connectionFields() fields {
	return fields{
		{name: "address", of: cty.String, about: "An agent's host and port, or its URL. By default `MUSTER_HTTP_ADDR`, or else " + api.DefaultAddress},
		{name: "token", of: cty.String, role: option, sensitive: true, about: "The secret to send. By default `MUSTER_TOKEN`"},
		{name: "token_file", of: cty.String, about: "A file that holds the token. By default `MUSTER_TOKEN_FILE`"},
		{name: "ca_file", of: cty.String, about: "The cluster's `ca.pem`, for HTTPS. By default `MUSTER_CACERT`"},
	}
}

func checkConnection(config object) error {
	if config.text("token") != "" && config.text("token_file") != "" {
		return refuse("token_file", "there is a token already; remove one of the two")
	}
	_, err := api.New(api.Config{Address: config.text("address")})
	return at("address", err)
}

func connect(config object) (*api.Client, error) {
	cfg := api.ConfigFromEnv()
	cfg.Address, cfg.CAFile = cmp.Or(config.text("address"), cfg.Address), cmp.Or(config.text("ca_file"), cfg.CAFile)
	if token, file := config.text("token"), config.text("token_file"); token+file != "" {
		cfg.Token, cfg.TokenFile = token, file
	}
	return api.New(cfg)
}

func metaFields() fields {
	return fields{
		{name: "module", of: cty.String, about: "The module's name, recorded as `" + stampPrefix + "module`"},
		{name: "version", of: cty.String, about: "The module's version, recorded as `" + stampPrefix + "version`"},
	}
}

// provider contacts no cluster until a resource needs one.
type provider struct{ config object }

var _ interface {
	framework.ProviderWithMetaSchema
	framework.ProviderWithValidateConfig
} = (*provider)(nil)

// call gives work a client of the cluster.
func (p *provider) call(work func(*api.Client) error) error {
	if !p.config.known() {
		return errors.New("the provider's block depends on what is not applied yet; apply that first, with -target")
	}
	client, err := connect(p.config)
	if err != nil {
		return err
	}
	defer client.Close()
	return work(client)
}

func (*provider) Metadata(_ context.Context, _ framework.MetadataRequest, resp *framework.MetadataResponse) {
	resp.TypeName, resp.Version = "muster", structs.Version
}

func (*provider) Schema(_ context.Context, _ framework.SchemaRequest, resp *framework.SchemaResponse) {
	resp.Schema.Attributes = attributes[schema.Attribute](connectionFields())
}

func (*provider) MetaSchema(_ context.Context, _ framework.MetaSchemaRequest, resp *framework.MetaSchemaResponse) {
	resp.Schema.Attributes = attributes[metaschema.Attribute](metaFields())
}

func (*provider) ValidateConfig(_ context.Context, req framework.ValidateConfigRequest, resp *framework.ValidateConfigResponse) {
	report(&resp.Diagnostics, "Invalid provider setting", checkConnection(connectionFields().decode(req.Config.Raw)))
}

func (p *provider) Configure(_ context.Context, req framework.ConfigureRequest, _ *framework.ConfigureResponse) {
	p.config = connectionFields().decode(req.Config.Raw)
}

func (p *provider) Resources(context.Context) []func() resource.Resource {
	return structs.Each(kinds(), func(k *kind) func() resource.Resource {
		return func() resource.Resource { return managed{k, p} }
	})
}

func (p *provider) DataSources(context.Context) []func() datasource.DataSource {
	return structs.Each(sources(), func(s *source) func() datasource.DataSource {
		return func() datasource.DataSource { return queried{s, p} }
	})
}
