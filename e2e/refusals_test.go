package e2e

import (
	"cmp"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/api"
)

// expectStartRefused launches an agent, and checks that it exits with a complaint that has all the parts.
func expectStartRefused(t *testing.T, a *agent, parts ...string) {
	t.Helper()
	r := a.launch().wait()
	must(t, cmp.Or(contains(r.Stderr, parts...), equal(r.Code, 1)))
}

func TestOpenAgentRefusesToServeOtherMachines(t *testing.T) {
	t.Parallel()
	// The data directory is opened before any port. One that cannot be made shows
	// how far the agent got, and keeps it from listening even if the guard is broken.
	impossible := filepath.Join(writeFile(t, "file", ""), "data")
	for _, flags := range [][]string{{"-bind", "0.0.0.0"}, {"-bind", "::"}, {"-client", "0.0.0.0"}, {"-client", "127.0.0.1 ::"}} {
		a := newAgent(t, withFlags("-server", "-advertise", loopbackAddress(), "-data-dir", impossible), withFlags(flags...))
		expectStartRefused(t, a, flags[0], "loopback", "-insecure")
		withFlags("-insecure")(a)
		expectStartRefused(t, a, "cannot write to data directory")
	}
}

func TestTakenPortIsRefused(t *testing.T) {
	t.Parallel()
	for port, flag := range map[string]string{"8300": "-server-port", "8301": "-serf-lan-port", "8500": "-http-port", "8502": "-grpc-port", "8600": "-dns-port"} {
		server := newServers(t, 1)[0]
		squatter, err := net.Listen("tcp", net.JoinHostPort(server.Address, port))
		must(t, err)
		expectStartRefused(t, server, squatter.Addr().String(), "in use", flag)
		squatter.Close()
		if _, err := os.Stat(filepath.Join(server.DataDir, "raft")); err == nil {
			t.Errorf("with port %s taken, the server still made a Raft log", port)
		}
	}
}

func TestBadDataDirectoryIsRefused(t *testing.T) {
	t.Parallel()
	owner := startServers(t, 1, withoutWork)[0]
	must(t, owner.put("/v1/kv/colour", "red").Err)
	expectStartRefused(t, newAgent(t, withFlags("-data-dir", owner.DataDir)), owner.DataDir, "locked", "-data-dir")
	owner.kill()
	expectStartRefused(t, newAgent(t, withFlags("-data-dir", owner.DataDir)), "belongs to node", owner.Name)
	must(t, owner.start().holdsKey("colour", "red"))

	unwritable := filepath.Join(writeFile(t, "file", ""), "data") // even for root
	expectStartRefused(t, newAgent(t, withFlags("-data-dir", unwritable)), unwritable, "cannot write", "-data-dir")
	expectStartRefused(t, newAgent(t, withFlags("-data-dir=")), "needs -data-dir", "-dev")
}

func TestTakenNodeNameIsRefused(t *testing.T) {
	t.Parallel()
	servers := startServers(t, 1, withoutWork)
	server, first := servers[0], startClient(t, servers, withoutWork)
	for _, flag := range []string{"-join", "-retry-join"} {
		for _, name := range []string{first.Name, strings.ToUpper(first.Name), server.Name} {
			expectStartRefused(t, newAgent(t, withName(name), withFlags(flag, server.Address)), "is taken", "another -node")
		}
	}
	awaitMemberStatus(t, server, first, api.MemberAlive)
	awaitCatalogNodes(t, server, server, first)
	must(t, first.put("/v1/kv/still", "here").Err)
}

func TestBadWorkloadIsRefusedWhole(t *testing.T) {
	t.Parallel()
	dev := startDev(t)
	const good = "fleet \"good\" { command = [\"true\"] }\n"
	for bad, parts := range map[string][]string{
		"fleet \"web\" {\n  comand = [\"x\"]\n}":                                                         {"workload.hcl:3", `"command"`},
		"flete \"web\" {}":                                                                               {"workload.hcl:2", `"fleet"`},
		"job \"j\" {\n  command = [\"x\"]\n  memory = \"64 parsecs\"\n}":                                 {"workload.hcl:4", "64 parsecs", "MiB"},
		"job \"j\" {\n  command = [\"$(MUSTER_INDX)\"]\n}":                                               {"workload.hcl:3", "MUSTER_INDEX"},
		"fleet \"web\" {\n  command = [\"x\"]\n  port \"http\" {}\n  check \"up\" { port = \"htp\" }\n}": {"workload.hcl:5", `"http"`},
		"job \"good\" { command = [\"x\"] }":                                                             {"workload.hcl:2", `"good"`},
		"job \"j\" {\n  command = [\"x\"\n}":                                                             {"workload.hcl:"},
		"job \"j\" {\n  command = [\"x\"]\n  queue = \"defaults\"\n}":                                    {`"defaults"`, `"default"`},
	} {
		if err := contains(dev.refuses("apply", writeFile(t, "workload.hcl", good+bad)), parts...); err != nil {
			t.Errorf("%s\n%v", bad, err)
		}
	}
	must(t, contains(dev.refuses("apply", "missing.hcl"), "missing.hcl"))
	must(t, contains(dev.muster("status"), "no fleets or jobs"))
}

func TestBadCommandsSayWhatToDo(t *testing.T) {
	t.Parallel()
	dev := startDev(t)
	dev.muster("apply", writeWorkload(t, `fleet "idle" { command = %s }`, idleStandIn.hcl()))
	for line, hint := range map[string]string{
		"statsu": `"status"`, "status -jsno": "-json", "scale idle": "Usage", "scale idle many": `"many"`, "scale idle -1": "-1",
		"status idel": `"idle"`, "logs idel": `"idle"`, "scale idel 2": `"idle"`, "stop idel": `"idle"`, "delete idel": `"idle"`,
		"members -http-addr " + loopbackAddress() + ":8500": "MUSTER_HTTP_ADDR",
	} {
		if err := contains(dev.refuses(strings.Fields(line)...), hint); err != nil {
			t.Errorf("muster %s: %v", line, err)
		}
	}
	must(t, contains(dev.refuses("stop", ""), "argument is empty"))
	nowhere := loopbackAddress() + ":8500"
	must(t, contains(dev.command("MUSTER_HTTP_ADDR="+nowhere).fails(t, "status"), "no agent answers at "+nowhere))
	dev.awaitReady("idle", 1)
}

func TestBadRequestsChangeNothing(t *testing.T) {
	t.Parallel()
	dev := startDev(t, withoutWork)
	for _, r := range []reply{
		dev.put("/v1/catalog/register", `{"Node": `),
		dev.put("/v1/kv/colour?cas=first", "red"),
		dev.get("/v1/kv/colour?stale&consistent"),
		dev.get("/v1/kv/colour?index=1&wait=soon"),
	} {
		if r.Status != http.StatusBadRequest || r.Body == "" {
			t.Errorf("got %d %q, want 400 and a reason", r.Status, r.Body)
		}
	}
	// Consul refuses these with 500.
	for _, r := range []reply{
		dev.put("/v1/catalog/register", `{"Node": "db-1"}`),
		dev.put("/v1/catalog/register", `{"Node": "db-1", "Address": "127.0.0.1", "Service": {"Service": "db", "Port": 70000}}`),
	} {
		must(t, equal([]any{r.Status, r.Header.Get("X-Muster-Error")}, []any{http.StatusInternalServerError, "invalid"}))
	}
	must(t, equal(dev.put("/v1/kv/colour", strings.Repeat("x", 512<<10+1)).Status, http.StatusRequestEntityTooLarge))
	must(t, equal(dev.put("/v1/kv/colour", "red", "Origin: http://elsewhere.example", "Sec-Fetch-Site: cross-site").Status, http.StatusForbidden))
	must(t, equal(dev.get("/v1/catalog/nodes", "Host: elsewhere.example").Status, http.StatusForbidden))
	must(t, equal(dev.get("/v1/kv/colour").Status, http.StatusNotFound))
	awaitCatalogNodes(t, dev, dev)
}
