package catalog

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	. "github.com/muster-cluster/muster/e2e/harness"
	"github.com/muster-cluster/muster/rpc/musterv1"
	"github.com/muster-cluster/muster/structs"
)

func TestConsulsFilesLoadAsTheyAre(t *testing.T) {
	t.Parallel()
	a := NewAgent(t)
	files, err := filepath.Abs("testdata/consul.d")
	Must(t, err)
	valid := a.Try("validate", files)
	Must(t, cmp.Or(Equal(valid.Code, 0), Contains(valid.Stderr, "setting telemetry has no effect")))
	Must(t, Contains(a.Refuses("validate", files, WriteFile(t, "open.hcl", `addresses { dns = "0.0.0.0" }`)), "addresses.dns 0.0.0.0 would let anyone"))
}

func TestEachProtocolListensOnItsOwnAddresses(t *testing.T) {
	t.Parallel()
	keys, http1, http2, https, names, calls := Keygen(t), LoopbackAddress(), LoopbackAddress(), LoopbackAddress(), LoopbackAddress(), LoopbackAddress()
	file := WriteFile(t, "consul.hcl", fmt.Sprintf(`addresses = { http = "%s %s", https = %q, dns = %q, grpc = %q }`, http1, http2, https, names, calls))
	a := NewAgent(t, WithFlags("-dev", "-config-file", file), WithKeys(keys), WithoutWork).Start()
	for _, port := range []string{"8500", "8501", "8502", "8600"} {
		if conn, err := net.Dial("tcp", net.JoinHostPort(a.Address, port)); err == nil {
			t.Errorf("port %s is open on -client too: %v", port, conn.Close())
		}
	}
	for _, a.ClientAddress = range []string{http1, http2} {
		Must(t, Contains(a.Get("/v1/agent/self").Body, "tcp://"+calls+":8502"))
	}
	a.ClientAddress = names
	Eventually(t, "the node's name", func() error { return a.Resolves(a.Name+".node.consul", dns.RcodeSuccess) })
	conn, err := net.Dial("tcp", net.JoinHostPort(calls, "8502"))
	Must(t, err)
	Must(t, conn.Close())
	a.Address = https
	Must(t, a.GetHTTPS(keys.Trust(""), "/v1/agent/self", keys.Token()).Err)
}

func TestTheDefaultTokenIsForLocalCallersWithoutTLS(t *testing.T) {
	t.Parallel()
	const secret = "5f423562-aca1-43c3-a121-cb0eb2ea1cd3"
	keys, file := Keygen(t), WriteFile(t, "acl.hcl", `acl { tokens { default = "`+secret+`" } }`)
	dev := StartDev(t, WithKeys(keys), WithoutWork, WithFlags("-config-file", file))
	dev.NewToken("local", `session_prefix "" { policy = "write" }
node_prefix "" { policy = "write" }
key_prefix "" { policy = "write" }`, "-secret", secret)
	powerless, none := dev.NewToken("nobody", "# no rules"), Sending("")
	Eventually(t, "a session", func() error { return dev.Put("/v1/session/create", "", none).Err })
	Must(t, dev.Put("/v1/kv/a", "b", none).Err)
	Must(t, Equal(dev.Get("/v1/kv/a", Sending(powerless.SecretID)).Status, http.StatusForbidden))
	Must(t, Equal(dev.GetHTTPS(keys.Trust(""), "/v1/kv/a", "").Status, http.StatusForbidden))
	Must(t, Equal(strings.Contains(dev.Get("/v1/agent/self").Body, secret), false))

	register := func(address string, trust *tls.Config) codes.Code {
		_, err := musterv1.NewCatalogClient(DialGRPC(t, address, trust)).Register(t.Context(), &musterv1.RegisterRequest{Node: &musterv1.Node{Node: "box", Address: "127.0.0.1"}})
		return status.Code(err)
	}
	Must(t, Equal(register(dev.GRPCAddr(), nil), codes.OK))
	Must(t, Equal(register(dev.HTTPSAddr(), keys.Trust("")), codes.PermissionDenied))

	Must(t, os.WriteFile(file, nil, 0o644))
	dev.Muster("reload")
	Must(t, Equal(dev.Get("/v1/kv/a", none).Status, http.StatusForbidden))
}

func TestAnOperatorNamesTheAgentsAliases(t *testing.T) {
	t.Parallel()
	dev := StartDev(t, WithoutWork, WithFlags("-allow-host", "Consul"))
	Must(t, dev.Get("/v1/status/leader", "Host: consul:8500").Err)
	r := dev.Get("/v1/status/leader", "Host: discovery:8500")
	Must(t, cmp.Or(Equal(r.Status, http.StatusForbidden), Contains(r.Body, "-allow-host discovery")))
}

func TestTheAgentDescribesItselfAsConsulDoes(t *testing.T) {
	t.Parallel()
	dev := StartDev(t, WithoutWork)
	var self struct {
		Config      struct{ Version, MusterVersion string }
		DebugConfig struct{ GRPCPort int }
		Coord       struct{ Vec []float64 }
		Stats       map[string]map[string]string
	}
	Must(t, dev.Get("/v1/agent/self").Decode(&self))
	Must(t, Equal(
		[]any{self.Config.Version, self.Config.MusterVersion, self.DebugConfig.GRPCPort, len(self.Coord.Vec), self.Stats["raft"]["state"], self.Stats["consul"]["leader"]},
		[]any{"1.22.0", structs.Version, 8502, 8, "Leader", "true"}))
}

func TestWhatConsulAcceptsIsAccepted(t *testing.T) {
	t.Parallel()
	file := WriteFile(t, "db.json", `{"services": [{"name": "db", "port": "5432", "tags": [16, null], "meta": {"tls": true}, "enable_tag_override": "true"}, {"name": "a.b"}]}`)
	dev := StartDev(t, WithoutWork, WithFlags("-config-file", file))
	Must(t, Contains(dev.Get("/v1/agent/service/db").Body, `"Port":5432`, `"Tags":["16",""]`, `"tls":"true"`, `"EnableTagOverride":true`))
	Must(t, dev.Put("/v1/agent/service/register", `{"ID": "w1", "Id": "w1", "id": "", "Name": "web", "Port": -1, "Tags": ["a", null], "tags": ["a", null], "Checks": [null]}`).Err)
	Must(t, Contains(dev.Get("/v1/catalog/service/web").Body, `"ServiceID":"w1"`, `"ServicePort":0`, `"ServiceTags":["a",""]`))
	Must(t, dev.Put("/v1/catalog/register", `{"Node": "box", "Address": "127.0.0.1", "Service": {"Service": "c/d", "Port": -1, "Tags": [null]}}`).Err)

	Must(t, Contains(dev.Try("services", "register", "-name", "my api").Stderr, "cannot be found by DNS"))
	for _, name := range []string{"a.b", "c/d", "my api"} {
		Must(t, Contains(dev.Log(), `service \"`+name+`\" cannot be found by DNS`))
	}
	Must(t, dev.Resolves("service.consul", dns.RcodeSuccess))
	Must(t, dev.Resolves("9.2.0.192.in-addr.arpa", dns.RcodeNameError))
}
