package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/muster-cluster/muster/rpc/musterv1"
	"github.com/muster-cluster/muster/structs"
)

func TestConsulsFilesLoadAsTheyAre(t *testing.T) {
	t.Parallel()
	a := newAgent(t)
	files, err := filepath.Abs("testdata/consul.d")
	must(t, err)
	valid := a.try("validate", files)
	must(t, cmp.Or(equal(valid.Code, 0), contains(valid.Stderr, "setting telemetry has no effect")))
	must(t, contains(a.refuses("validate", files, writeFile(t, "open.hcl", `addresses { dns = "0.0.0.0" }`)), "addresses.dns 0.0.0.0 would let anyone"))
}

func TestEachProtocolListensOnItsOwnAddresses(t *testing.T) {
	t.Parallel()
	keys, http1, http2, https, names, calls := keygen(t), loopbackAddress(), loopbackAddress(), loopbackAddress(), loopbackAddress(), loopbackAddress()
	file := writeFile(t, "consul.hcl", fmt.Sprintf(`addresses = { http = "%s %s", https = %q, dns = %q, grpc = %q }`, http1, http2, https, names, calls))
	a := newAgent(t, withFlags("-dev", "-config-file", file), withKeys(keys), withoutWork).start()
	for _, port := range []string{"8500", "8501", "8502", "8600"} {
		if conn, err := net.Dial("tcp", net.JoinHostPort(a.Address, port)); err == nil {
			t.Errorf("port %s is open on -client too: %v", port, conn.Close())
		}
	}
	for _, a.ClientAddress = range []string{http1, http2} {
		must(t, contains(a.get("/v1/agent/self").Body, "tcp://"+calls+":8502"))
	}
	a.ClientAddress = names
	eventually(t, "the node's name", func() error { return a.resolves(a.Name+".node.consul", dns.RcodeSuccess) })
	conn, err := net.Dial("tcp", net.JoinHostPort(calls, "8502"))
	must(t, err)
	must(t, conn.Close())
	a.Address = https
	must(t, a.getHTTPS(keys.trust(""), "/v1/agent/self", keys.token()).Err)
}

// resolves is a check of the code with which DNS answers.
func (a *agent) resolves(name string, rcode int) error {
	answer, err := a.dig("udp", name, dns.TypeA)
	if err != nil {
		return err
	}
	return equal(name+" "+dns.RcodeToString[answer.Rcode], name+" "+dns.RcodeToString[rcode])
}

func TestTheDefaultTokenIsForLocalCallersWithoutTLS(t *testing.T) {
	t.Parallel()
	const secret = "5f423562-aca1-43c3-a121-cb0eb2ea1cd3"
	keys, file := keygen(t), writeFile(t, "acl.hcl", `acl { tokens { default = "`+secret+`" } }`)
	dev := startDev(t, withKeys(keys), withoutWork, withFlags("-config-file", file))
	dev.newToken("local", `session_prefix "" { policy = "write" }
node_prefix "" { policy = "write" }
key_prefix "" { policy = "write" }`, "-secret", secret)
	powerless, none := dev.newToken("nobody", "# no rules"), sending("")
	eventually(t, "a session", func() error { return dev.put("/v1/session/create", "", none).Err })
	must(t, dev.put("/v1/kv/a", "b", none).Err)
	must(t, equal(dev.get("/v1/kv/a", sending(powerless.SecretID)).Status, http.StatusForbidden))
	must(t, equal(dev.getHTTPS(keys.trust(""), "/v1/kv/a", "").Status, http.StatusForbidden))
	must(t, equal(strings.Contains(dev.get("/v1/agent/self").Body, secret), false))

	register := func(address string, security credentials.TransportCredentials) codes.Code {
		conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(security), grpc.WithNoProxy())
		must(t, err)
		defer conn.Close()
		_, err = musterv1.NewCatalogClient(conn).Register(t.Context(), &musterv1.RegisterRequest{Node: &musterv1.Node{Node: "box", Address: "127.0.0.1"}})
		return status.Code(err)
	}
	must(t, equal(register(dev.grpcAddr(), insecure.NewCredentials()), codes.OK))
	must(t, equal(register(dev.httpsAddr(), credentials.NewTLS(keys.trust(""))), codes.PermissionDenied))

	must(t, os.WriteFile(file, nil, 0o644))
	dev.muster("reload")
	must(t, equal(dev.get("/v1/kv/a", none).Status, http.StatusForbidden))
}

func TestAnOperatorNamesTheAgentsAliases(t *testing.T) {
	t.Parallel()
	dev := startDev(t, withoutWork, withFlags("-allow-host", "Consul"))
	must(t, dev.get("/v1/status/leader", "Host: consul:8500").Err)
	r := dev.get("/v1/status/leader", "Host: discovery:8500")
	must(t, cmp.Or(equal(r.Status, http.StatusForbidden), contains(r.Body, "-allow-host discovery")))
}

func TestTheAgentDescribesItselfAsConsulDoes(t *testing.T) {
	t.Parallel()
	dev := startDev(t, withoutWork)
	var self struct {
		Config      struct{ Version, MusterVersion string }
		DebugConfig struct{ GRPCPort int }
		Coord       struct{ Vec []float64 }
		Stats       map[string]map[string]string
	}
	must(t, dev.get("/v1/agent/self").decode(&self))
	must(t, equal(
		[]any{self.Config.Version, self.Config.MusterVersion, self.DebugConfig.GRPCPort, len(self.Coord.Vec), self.Stats["raft"]["state"], self.Stats["consul"]["leader"]},
		[]any{"1.22.0", structs.Version, 8502, 8, "Leader", "true"}))
}

func TestWhatConsulAcceptsIsAccepted(t *testing.T) {
	t.Parallel()
	file := writeFile(t, "db.json", `{"services": [{"name": "db", "port": "5432", "tags": [16, null], "meta": {"tls": true}, "enable_tag_override": "true"}, {"name": "a.b"}]}`)
	dev := startDev(t, withoutWork, withFlags("-config-file", file))
	must(t, contains(dev.get("/v1/agent/service/db").Body, `"Port":5432`, `"Tags":["16",""]`, `"tls":"true"`, `"EnableTagOverride":true`))
	must(t, dev.put("/v1/agent/service/register", `{"ID": "w1", "Id": "w1", "id": "", "Name": "web", "Port": -1, "Tags": ["a", null], "tags": ["a", null], "Checks": [null]}`).Err)
	must(t, contains(dev.get("/v1/catalog/service/web").Body, `"ServiceID":"w1"`, `"ServicePort":0`, `"ServiceTags":["a",""]`))
	must(t, dev.put("/v1/catalog/register", `{"Node": "box", "Address": "127.0.0.1", "Service": {"Service": "c/d", "Port": -1, "Tags": [null]}}`).Err)

	must(t, contains(dev.try("services", "register", "-name", "my api").Stderr, "cannot be found by DNS"))
	for _, name := range []string{"a.b", "c/d", "my api"} {
		must(t, contains(dev.log(), `service \"`+name+`\" cannot be found by DNS`))
	}
	must(t, dev.resolves("service.consul", dns.RcodeSuccess))
	must(t, dev.resolves("9.2.0.192.in-addr.arpa", dns.RcodeNameError))
}

func TestWhateverKeyCanBeWrittenCanBeReadAndDeleted(t *testing.T) {
	t.Parallel()
	dev := startDev(t, withoutWork)
	must(t, dev.put("/v1/kv/lead", "kept").Err)
	must(t, dev.put("/v1/kv/a/b", "kept").Err)
	for _, key := range []string{"/lead", "/", "//", "a//b", "a/./b", "x/../lead", ".", "..", "a/b//", "a b?c#d%e", "line\nbreak", "Zürich"} {
		op, err := json.Marshal([]any{map[string]any{"KV": map[string]any{"Verb": "set", "Key": key, "Value": []byte("odd")}}})
		must(t, err)
		path := (&url.URL{Path: "/v1/kv/" + key}).EscapedPath()
		must(t, dev.put("/v1/txn", string(op)).Err)
		must(t, equal(key+" "+dev.get(path+"?raw").Body, key+" odd"))
		must(t, dev.request(http.MethodDelete, path, "").Err)
		must(t, equal(key+" "+dev.get("/v1/kv/?keys").Body, key+` ["a/b","lead"]`))

		must(t, dev.put("/v1/txn", string(op)).Err)
		must(t, equal(key+" "+dev.muster("kv", "get", key), key+" odd\n"))
		dev.muster("kv", "delete", key)
		must(t, equal(key+" "+dev.get("/v1/kv/?keys").Body, key+` ["a/b","lead"]`))
	}
	must(t, equal(dev.get("/v1/kv//lead?raw").Body, "kept"))
	missing := dev.get("/v1/kv/none")
	must(t, equal([]any{missing.Status, missing.Header.Get("X-Muster-Error")}, []any{http.StatusNotFound, ""}))

	must(t, dev.put("/v1/kv/empty?flags=7", "").Err)
	before, listed := dev.muster("kv", "export"), writeFile(t, "keys.json", dev.get("/v1/kv/?recurse").Body)
	dev.muster("kv", "delete", "-recurse")
	dev.muster("kv", "import", "@"+listed)
	must(t, equal(dev.muster("kv", "export"), before))
	dev.muster("kv", "import", `[{"key": "n/1", "flags": 3.0}, {"key": "n/2", "flags": "4"}]`)
	must(t, contains(dev.get("/v1/kv/n/?recurse").Body, `"n/1","Flags":3`, `"n/2","Flags":4`))
}
