package access

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/google/uuid"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"

	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestKeygenNeverOverwrites(t *testing.T) {
	t.Parallel()
	keys := Keygen(t)
	Must(t, uuid.Validate(keys.Token()))
	before := ReadText(keys.Path("node.key"))
	Must(t, os.Remove(keys.Path("server.key")))
	Must(t, Contains(Invocation{}.Fails(t, "keygen", "-out", string(keys)), "node.key exists"))
	Must(t, Equal(ReadText(keys.Path("node.key")), before))
	Must(t, Equal(ReadText(keys.Path("server.key")), "")) // it would not go with the others
	Must(t, Contains(Invocation{}.Fails(t, "keygen", "-rotate", keys.Path("node.key"), "-out", "next"), "starts from server.key"))
}

func TestAgentRefusesUnsafeKeySettings(t *testing.T) {
	t.Parallel()
	keys := Keygen(t)
	readable := WriteFile(t, "server.key", ReadText(keys.Path("server.key")))
	for want, flags := range map[string][]string{
		"`muster keygen` and give -key-file": {"-client", "0.0.0.0"},
		"chmod 600 " + readable:              {"-key-file", readable},
		"a server needs server.key":          {"-key-file", keys.Path("node.key")},
		"this is not a key file":             {"-key-file", keys.Path("admin.token")},
		"it names no file":                   {"-key-file", ""},
		"drop one of them":                   {"-key-file", keys.Path("server.key"), "-insecure"},
		"-https-port needs a key":            {"-https-port", "8443"},
	} {
		if err := Contains(Invocation{}.Fails(t, append([]string{"agent", "-dev", "-bind", LoopbackAddress()}, flags...)...), want); err != nil {
			t.Errorf("%q: %v", flags, err)
		}
	}
}

func TestOnlyTheClustersKeysJoin(t *testing.T) {
	t.Parallel()
	keys := Keygen(t)
	server := StartDev(t, WithKeys(keys))
	for _, stranger := range []*Agent{NewAgent(t), NewAgent(t, WithKeys(Keygen(t))), NewAgent(t, WithFlags("-server"), WithKeys(Keygen(t)))} {
		WithFlags("-join", server.Address)(stranger)
		Must(t, Contains(stranger.Launch().Wait().Stderr, "keys of one cluster"))
	}
	var members []struct{ Name string }
	Must(t, server.Get("/v1/agent/members").Decode(&members))
	Must(t, Equal(len(members), 1))
}

func TestEachNodeServesHTTPSAndGRPCAsItself(t *testing.T) {
	t.Parallel()
	keys := Keygen(t)
	server := StartDev(t, WithKeys(keys), WithoutWork)
	client := StartClient(t, []*Agent{server}, WithKeys(keys), WithoutWork)
	for a, other := range map[*Agent]*Agent{server: client, client: server} {
		for _, name := range []string{"", a.Name, a.Name + ".node.consul"} {
			r := a.GetHTTPS(keys.Trust(name), "/v1/agent/self", keys.Token())
			Must(t, cmp.Or(r.Err, Contains(r.Body, a.Name)))
		}
		for _, name := range []string{other.Name, other.Address} {
			if err := a.GetHTTPS(keys.Trust(name), "/v1/status/leader", keys.Token()).Err; !errors.As(err, new(x509.HostnameError)) {
				t.Errorf("%s as %s: %v, want a wrong name", a.Name, name, err)
			}
		}
		conn := DialGRPC(t, a.HTTPSAddr(), keys.Trust(""))
		ctx := metadata.AppendToOutgoingContext(t.Context(), "x-consul-token", keys.Token())
		health, err := grpc_health_v1.NewHealthClient(conn).Check(ctx, &grpc_health_v1.HealthCheckRequest{})
		Must(t, cmp.Or(err, Equal(health.GetStatus(), grpc_health_v1.HealthCheckResponse_SERVING)))
	}
}

// keyLoad writes through one agent, and reads each write back over HTTPS.
type keyLoad struct {
	*Agent
	writes atomic.Int64
}

// run uses the token and the ca.pem that an operator would have at each moment.
func (l *keyLoad) run(ctx context.Context, operator *atomic.Pointer[KeyDir]) error {
	for ctx.Err() == nil {
		keys, value := *operator.Load(), strconv.FormatInt(l.writes.Load(), 10)
		path := "/v1/kv/" + l.Name + "/" + value
		if err := Fetch(l.T.Context(), http.MethodPut, "http://"+l.HTTPAddr()+path, value, http.Header{"X-Consul-Token": {keys.Token()}}).Err; err != nil {
			return err
		}
		r := l.GetHTTPS(keys.Trust(""), path+"?raw", keys.Token())
		if err := cmp.Or(r.Err, Equal(r.Body, value)); err != nil {
			return fmt.Errorf("read %s: %w", path, err)
		}
		l.writes.Add(1)
	}
	return nil
}

func TestReloadKeepsTheOldKeysIfAServiceIsWrong(t *testing.T) {
	t.Parallel()
	keys, file := Keygen(t), WriteFile(t, "agent.hcl", "")
	dev := StartDev(t, WithKeys(keys), WithoutWork, WithFlags("-config-file", file))
	before := dev.Muster("members", "-json")

	dev.InstallKeys(Keygen(t, "-rotate", keys.Path("server.key")))
	Must(t, os.WriteFile(file, []byte(`check { name = "c", ttl = "1m", service_id = "absent" }`), 0o600))
	Must(t, Contains(dev.Refuses("reload"), `"absent"`))
	Must(t, Equal(dev.Muster("members", "-json"), before))
}
