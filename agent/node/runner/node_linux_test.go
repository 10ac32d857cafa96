package runner

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/muster-cluster/muster/agent/node/keeper/keepertest"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/server/servertest"
	"github.com/muster-cluster/muster/structs"
)

func TestMain(m *testing.M) {
	keepertest.Intercept()
	if len(os.Args) == 3 && os.Args[1] == "serve" {
		fmt.Fprintln(os.Stderr, http.ListenAndServe(os.Args[2], http.HandlerFunc(serveHealth)))
		os.Exit(1)
	}
	m.Run()
}

// serveHealth is the stand-in for a web server. It fails while its directory has a file named sick.
func serveHealth(w http.ResponseWriter, _ *http.Request) {
	if _, err := os.Stat("sick"); err == nil {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
}

// untilReleased is a script's wait for a file named released.
const untilReleased = "until [ -e released ]; do sleep 0.01; done"

// node is a runner that can be restarted, as its agent would.
type node struct {
	testing.TB
	cfg    Config
	runner *Runner
	stop   func()
}

// newNode has room for ten containers of the default size.
func newNode(t testing.TB, client *rpc.Client) *node {
	return &node{TB: t, cfg: Config{
		Node: servertest.Node, Dir: keepertest.Dir(t), Client: client, Logger: servertest.Logger(t),
		Fingerprint: structs.Fingerprint{
			Address: "127.0.0.1", PortRange: structs.PortRange{First: 20000, Last: 20099},
			Capacity: structs.Resources{CPU: 10 * structs.DefaultCPU, Memory: 10 * structs.DefaultMemory},
		},
	}}
}

func (n *node) start() {
	n.runner = New(n.cfg)
	n.stop = servertest.Run(n, n.runner.Run)
}

func (n *node) must(err error) {
	n.Helper()
	if err != nil {
		n.Fatal(err)
	}
}

func (n *node) home(id string) string { return filepath.Join(n.cfg.Dir, "containers", id, "home") }

func (n *node) touch(id, name string) {
	n.Helper()
	n.must(os.WriteFile(filepath.Join(n.home(id), name), nil, 0o600))
}

func (n *node) hasFiles(id string) bool {
	_, err := os.Stat(filepath.Dir(n.home(id)))
	return err == nil
}

// webServer returns a template that serves on a free port, and checks it.
func (n *node) webServer() structs.Template {
	program, err := os.Executable()
	n.must(err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	n.must(err)
	defer listener.Close()
	return structs.Template{
		Command: []string{program, "serve", "$(MUSTER_ADDRESS):$(MUSTER_PORT_HTTP)"},
		Ports:   []structs.Port{{Name: "http", Static: listener.Addr().(*net.TCPAddr).Port}},
		Checks: []structs.Check{
			{Name: "up", HTTP: "/", Interval: structs.MinCheckInterval},
			{Name: "open", Interval: structs.MinCheckInterval},
		},
		ShutdownDelay: new(structs.Millisecond),
	}
}

func shell(script string) structs.Template {
	return structs.Template{Command: []string{"sh", "-c", script}}
}
