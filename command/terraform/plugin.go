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
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"time"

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
	"github.com/muster-cluster/muster/internal/atomicfile"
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
	return []*kind{fleetKind(), jobKind(), queueKind(), nodeKind(), serviceKind(), keysKind(), policyKind(), tokenKind(), secretKind(), intentionKind(), peeringTokenKind(), peeringKind()}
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

// askTimeout bounds a run of OpenTofu or Terraform.
const askTimeout = time.Minute

// Programs are those that run the plugins.
var Programs = []string{"tofu", "terraform"}

// Version is the provider's. It leaves off a suffix such as -dev, since only an exact constraint would select that.
func Version() string {
	version, _, _ := strings.Cut(strings.TrimPrefix(structs.Version, "v"), "-")
	return version
}

// DefaultHosts asks each of OpenTofu and Terraform that is on PATH for the host
// that it puts before a source without one, and returns those by program. That takes no network.
func DefaultHosts(ctx context.Context) (hosts map[string]string, _ error) {
	dir, err := os.MkdirTemp("", "muster-terraform-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	config := fmt.Appendf(nil, `{"terraform": {"required_providers": {"muster": {"source": %q}}}}`, Source)
	if err := os.WriteFile(filepath.Join(dir, "main.tf.json"), config, 0o600); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	hosts = map[string]string{}
	for _, program := range Programs {
		ask := exec.CommandContext(ctx, program, "providers")
		ask.Dir, ask.Env = dir, append(os.Environ(), "CHECKPOINT_DISABLE=1")
		answer, err := ask.CombinedOutput()
		if found := regexp.MustCompile(`([\w.:-]+)/` + Source).FindSubmatch(answer); found != nil {
			hosts[program] = string(found[1])
		} else if !errors.Is(err, exec.ErrNotFound) {
			return nil, fmt.Errorf("`%s providers` does not say where it looks for %s; name its default registry with -host. It says: %s", program, Source, answer)
		}
	}
	if len(hosts) == 0 {
		return nil, errors.New("neither tofu nor terraform is on PATH; add one, or name its default registry with -host")
	}
	return hosts, nil
}

// DefaultDir returns the directory in which plugins are found with no configuration.
func DefaultDir() (string, error) {
	if runtime.GOOS == "windows" {
		dir, err := os.UserConfigDir()
		return filepath.Join(dir, "terraform.d", "plugins"), err
	}
	home, err := os.UserHomeDir()
	dir := filepath.Join(home, ".terraform.d")
	// OpenTofu would stop looking in its own directory once this one exists. Terraform knows no other.
	_, missing := os.Stat(dir)
	_, noTerraform := exec.LookPath("terraform")
	if data := os.Getenv("XDG_DATA_HOME"); data != "" && missing != nil && noTerraform != nil {
		return filepath.Join(data, "opentofu", "plugins"), nil
	}
	return filepath.Join(dir, "plugins"), err
}

// Install copies a binary into dir as the provisioner, and as the provider from each host, and returns the paths.
// They are no links to it, since lock files hold the provider's hash, and an upgrade would change that.
func Install(binary, dir string, hosts []string) (paths []string, _ error) {
	suffix := ""
	if runtime.GOOS == "windows" {
		suffix = ".exe"
	}
	for _, host := range hosts {
		paths = append(paths, filepath.Join(dir, host, Source, Version(), runtime.GOOS+"_"+runtime.GOARCH, "terraform-provider-muster_v"+Version()+suffix))
	}
	paths = append(paths, filepath.Join(dir, "terraform-provisioner-muster"+suffix))
	for _, path := range paths {
		if err := copyProgram(binary, path); err != nil {
			return nil, fmt.Errorf("install %s: %w", path, err)
		}
	}
	return paths, nil
}

// copyProgram replaces a file in one step, so that a plugin that is running is not harmed.
func copyProgram(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	return atomicfile.Write(to, 0o755, func(w io.Writer) error {
		_, err := io.Copy(w, source)
		return err
	})
}
