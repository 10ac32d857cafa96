package terraform

import (
	"encoding/base64"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	_ "github.com/hashicorp/terraform-plugin-go/tfprotov5/tf5server"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"
	"github.com/zclconf/go-cty/cty/msgpack"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/muster-cluster/muster/command/terraform"
	. "github.com/muster-cluster/muster/e2e/harness"
)

// pluginCall calls a method of the binary in plugin mode, with the protocol's own messages in JSON. It joins a stream's replies.
type pluginCall func(method, request string) string

func startPlugin(t *testing.T, in Invocation) pluginCall {
	p := in.WithEnv("TF_PLUGIN_MAGIC_COOKIE=d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2", "PLUGIN_PROTOCOL_VERSIONS=6,5").Start(t)
	p.AwaitOutput("1|5|unix|", "\n")
	conn := DialGRPC(t, "unix://"+strings.Split(p.Output(), "|")[3], nil)
	return func(method, request string) (replies string) {
		t.Helper()
		found, err := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName("tfplugin5." + method))
		Must(t, err)
		described := found.(protoreflect.MethodDescriptor)
		req, reply := dynamicpb.NewMessage(described.Input()), dynamicpb.NewMessage(described.Output())
		Must(t, protojson.Unmarshal([]byte(request), req))
		stream, err := conn.NewStream(t.Context(), &grpc.StreamDesc{ServerStreams: true}, "/tfplugin5."+strings.Replace(method, ".", "/", 1))
		Must(t, err)
		Must(t, stream.SendMsg(req))
		for err = stream.RecvMsg(reply); err == nil; err = stream.RecvMsg(reply) {
			replies += protojson.MarshalOptions{}.Format(reply)
		}
		Must(t, Contains(err.Error(), "EOF"))
		return replies
	}
}

func inBase64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

// upgradedState returns the state in a reply, as JSON without its nulls.
func upgradedState(t *testing.T, reply string) string {
	t.Helper()
	Must(t, Contains(reply, `"msgpack"`))
	packed, err := base64.StdEncoding.DecodeString(strings.Split(reply, `"`)[5])
	Must(t, err)
	implied, err := msgpack.ImpliedType(packed)
	Must(t, err)
	state, err := msgpack.Unmarshal(packed, implied)
	Must(t, err)
	given := map[string]cty.Value{}
	for name, value := range state.AsValueMap() {
		if !value.IsNull() && !value.RawEquals(cty.EmptyTupleVal) {
			given[name] = value
		}
	}
	state = cty.ObjectVal(given)
	text, err := ctyjson.Marshal(state, state.Type())
	Must(t, err)
	return string(text)
}

// OpenTofu never sends a flatmap, so this is the only test of one.
func TestProviderUpgradesJSONAndFlatmapState(t *testing.T) {
	t.Parallel()
	call := startPlugin(t, Invocation{})
	upgrade := func(raw string) string {
		return call("Provider.UpgradeResourceState", `{"type_name": "muster_fleet", "raw_state": `+raw+`}`)
	}
	const state = `{"command":["a","b"],"cpu":0.5,"name":"web","pack":true,"labels":{"a.b":"c"},"port":[{"name":"http","static":80}],"update":{"surge":"1"}}`
	fromJSON := upgradedState(t, upgrade(fmt.Sprintf(`{"json": %q}`, inBase64(state))))
	Must(t, Contains(fromJSON, `"command":["a","b"]`, `"labels":{"a.b":"c"}`, `"static":80`, `"surge":"1"`))
	Must(t, Equal(upgradedState(t, upgrade(`{"flatmap": {
		"name": "web", "command.#": "2", "command.0": "a", "command.1": "b", "cpu": "0.5", "pack": "true", "labels.%": "1", "labels.a.b": "c",
		"port.#": "1", "port.0.name": "http", "port.0.static": "80", "update.#": "1", "update.0.surge": "1", "tags.#": "0", "retired": "x"}}`)), fromJSON))
	Must(t, Contains(upgrade(`{"flatmap": {"name": "web", "cpu": "lots"}}`), "ERROR", "cpu: a number is required"))
}

func TestProvisionerSpeaksTheProtocol(t *testing.T) {
	t.Parallel()
	a := StartDev(t)
	call := startPlugin(t, a.Command())
	config := func(settings string) string { return fmt.Sprintf(`"config": {"json": %q}`, inBase64("{"+settings+"}")) }
	Must(t, Contains(call("Provisioner.GetSchema", `{}`), `"command"`, `"image"`, `"node"`))
	Must(t, Contains(call("Provisioner.ValidateProvisionerConfig", "{"+config(`"command": ["a"], "memory": "1"`)+"}"), "ERROR", "attributeName", "has no unit"))

	script := config(`"command": ["sh", "-c", "echo on $MUSTER_NODE; printf 'no end \\377' >&2; exit 3"]`)
	connection := fmt.Sprintf(`"connection": {"json": %q}`, inBase64(`{"host": "`+a.Address+`", "port": null}`))
	Must(t, Contains(call("Provisioner.ProvisionResource", "{"+script+", "+connection+"}"), `"on `+a.Name+`"`, "no end \uFFFD", "ERROR", "exit status 3"))
	nowhere := config(`"command": ["true"], "node": "nowhere", "timeout": "1s"`)
	Must(t, Contains(call("Provisioner.ProvisionResource", "{"+nowhere+"}"), "ERROR", "nowhere"))
	Must(t, Equal(call("Provisioner.Stop", `{}`), "{}"))
}

func TestTerraformInstallNeedsAHost(t *testing.T) {
	t.Parallel()
	home := OpenDir(t, Sandbox(t), "home")
	alone := Invocation{}.WithEnv("HOME="+home, "PATH=", "XDG_DATA_HOME=")
	Must(t, Contains(alone.Fails(t, "terraform", "install"), "neither tofu nor terraform is on PATH", "-host"))
	provider := filepath.Join(home, ".terraform.d/plugins/providers.example.com", terraform.Source, terraform.Version(),
		runtime.GOOS+"_"+runtime.GOARCH, "terraform-provider-muster_v"+terraform.Version())
	Must(t, Contains(alone.OK(t, "terraform", "install", "-host", "providers.example.com"), provider))
	Must(t, Contains(Invocation{Binary: provider}.OK(t, "version"), "muster "+terraform.Version()))
}
