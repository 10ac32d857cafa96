package work

import (
	"cmp"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestCompletionOffersLiveNames(t *testing.T) {
	t.Parallel()
	a := StartDev(t)
	a.Muster("apply", "-detach", WriteWorkload(t, "queue \"live\" {}\nfleet \"web\" { command = %s }\njob \"warm\" { command = %[1]s }", IdleStandIn.HCL()))
	for line, want := range map[string]string{
		"sta": "status", "help operator raft l": "list-peers", "keep": "", "logs -": "-all -cursor -f -json -node -previous -since -tail -task -timestamps -ca-file -http-addr -token -token-file",
		"logs -f w": "warm web", "scale ": "web", "scale web ": "", "drain -deadline 1h ": a.Name, "drain -deadline ": "",
		"run -queue l": "live", "run -queue=l": "-queue=live", "run ls -": "", "delete -queue ": "default live", "apply ": ":files",
		"status -http-addr " + LoopbackAddress() + ":8500 ": "",
	} {
		var words []string
		for offer := range strings.Lines(a.Muster(strings.Split("completion offers "+line, " ")...)) {
			words = append(words, strings.Fields(offer)[0])
		}
		if err := Equal(strings.Join(words, " "), want); err != nil {
			t.Errorf("%q: %v", line, err)
		}
	}
}

func expectNothingLeftIn(t *testing.T, dir string) {
	t.Helper()
	Must(t, Equal(ProcessesIn(dir), nil))
	files, err := os.ReadDir(dir)
	Must(t, cmp.Or(err, Equal(len(files), 0)))
}

func TestDemoLeavesARunningAgentAlone(t *testing.T) {
	t.Parallel()
	dev, temp := StartDev(t, WithAddress(DemoAddress())), OpenDir(t, Sandbox(t), "temp")
	Must(t, Contains(Invocation{Env: []string{"TMPDIR=" + temp}}.Fails(t, "demo", "-bind", dev.Address), dev.Address, "in use", "-bind"))
	expectNothingLeftIn(t, temp)
	members, err := dev.API().Members(t.Context())
	Must(t, cmp.Or(err, Equal(len(members), 1)))
	Must(t, Contains(dev.Muster("status"), "no fleets or jobs"))
}

// expectStartRefused launches an agent, and checks that it exits with a complaint that has all the parts.
func expectStartRefused(t *testing.T, a *Agent, parts ...string) {
	t.Helper()
	r := a.Launch().Wait()
	Must(t, cmp.Or(Contains(r.Stderr, parts...), Equal(r.Code, 1)))
}

func TestOpenAgentRefusesToServeOtherMachines(t *testing.T) {
	t.Parallel()
	// The data directory is opened before any port. One that cannot be made shows
	// how far the agent got, and keeps it from listening even if the guard is broken.
	impossible := filepath.Join(WriteFile(t, "file", ""), "data")
	for _, flags := range [][]string{{"-bind", "0.0.0.0"}, {"-bind", "::"}, {"-client", "0.0.0.0"}, {"-client", "127.0.0.1 ::"}} {
		a := NewAgent(t, WithFlags("-server", "-advertise", LoopbackAddress(), "-data-dir", impossible), WithFlags(flags...))
		expectStartRefused(t, a, flags[0], "loopback", "-insecure")
		WithFlags("-insecure")(a)
		expectStartRefused(t, a, "cannot write to data directory")
	}
}

func TestTakenPortIsRefused(t *testing.T) {
	t.Parallel()
	for port, flag := range map[string]string{"8300": "-server-port", "8301": "-serf-lan-port", "8500": "-http-port", "8502": "-grpc-port", "8600": "-dns-port"} {
		server := NewServers(t, 1)[0]
		squatter, err := net.Listen("tcp", net.JoinHostPort(server.Address, port))
		Must(t, err)
		expectStartRefused(t, server, squatter.Addr().String(), "in use", flag)
		squatter.Close()
		if _, err := os.Stat(filepath.Join(server.DataDir, "raft")); err == nil {
			t.Errorf("with port %s taken, the server still made a Raft log", port)
		}
	}
}

func TestBadWorkloadIsRefusedWhole(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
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
		if err := Contains(dev.Refuses("apply", WriteFile(t, "workload.hcl", good+bad)), parts...); err != nil {
			t.Errorf("%s\n%v", bad, err)
		}
	}
	Must(t, Contains(dev.Refuses("apply", "missing.hcl"), "missing.hcl"))
	Must(t, Contains(dev.Muster("status"), "no fleets or jobs"))
}

func TestBadRequestsChangeNothing(t *testing.T) {
	t.Parallel()
	dev := StartDev(t, WithoutWork)
	for _, r := range []Reply{
		dev.Put("/v1/catalog/register", `{"Node": `),
		dev.Put("/v1/kv/colour?cas=first", "red"),
		dev.Get("/v1/kv/colour?stale&consistent"),
		dev.Get("/v1/kv/colour?index=1&wait=soon"),
	} {
		if r.Status != http.StatusBadRequest || r.Body == "" {
			t.Errorf("got %d %q, want 400 and a reason", r.Status, r.Body)
		}
	}
	// Consul refuses these with 500.
	for _, r := range []Reply{
		dev.Put("/v1/catalog/register", `{"Node": "db-1"}`),
		dev.Put("/v1/catalog/register", `{"Node": "db-1", "Address": "127.0.0.1", "Service": {"Service": "db", "Port": 70000}}`),
	} {
		Must(t, Equal([]any{r.Status, r.Header.Get("X-Muster-Error")}, []any{http.StatusInternalServerError, "invalid"}))
	}
	Must(t, Equal(dev.Put("/v1/kv/colour", strings.Repeat("x", 512<<10+1)).Status, http.StatusRequestEntityTooLarge))
	Must(t, Equal(dev.Put("/v1/kv/colour", "red", "Origin: http://elsewhere.example", "Sec-Fetch-Site: cross-site").Status, http.StatusForbidden))
	Must(t, Equal(dev.Get("/v1/catalog/nodes", "Host: elsewhere.example").Status, http.StatusForbidden))
	Must(t, Equal(dev.Get("/v1/kv/colour").Status, http.StatusNotFound))
	AwaitCatalogNodes(t, dev, dev)
}
