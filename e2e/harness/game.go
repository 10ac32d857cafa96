package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/muster-cluster/muster/agent/node/logs"
	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/rpc/agonessdk"
	"github.com/muster-cluster/muster/rpc/carriersdk"
	"github.com/muster-cluster/muster/structs/wire"
)

// WitnessStandIn is a game that prints each signal and each update of its SDKs. Like the SDKs' own clients, it opens
// each stream once. It is ready at once if its argument says so, and takes orders at its port named http.
var WitnessStandIn = DeclareStandIn("witness", func(args []string) error {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT)
	conn, err := grpc.NewClient("127.0.0.1:"+os.Getenv("AGONES_SDK_GRPC_PORT"), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	ctx, agones, carrier, none := context.Background(), agonessdk.NewSDKClient(conn), carriersdk.NewSDKClient(conn), &agonessdk.Empty{}
	health, badHealth := agones.Health(ctx)
	agonesWatch, badAgones := agones.WatchGameServer(ctx, none)
	carrierWatch, badCarrier := carrier.WatchGameServer(ctx, &carriersdk.Empty{})
	if err := cmp.Or(badHealth, badAgones, badCarrier); err != nil {
		return err
	}
	keepUp := func(stream string, step func() error) {
		for {
			if err := step(); errors.Is(err, http.ErrServerClosed) {
				return
			} else if err != nil {
				fmt.Println("broken:", stream, err)
				return
			}
		}
	}
	go keepUp("health", func() error {
		time.Sleep(100 * time.Millisecond)
		return health.Send(none)
	})
	go keepUp("Agones' watch", func() error {
		g, err := agonesWatch.Recv()
		fmt.Printf("agones: %s %s\n", g.GetStatus().GetState(), g.GetObjectMeta().GetLabels()["agones.dev/sdk-echo"])
		return err
	})
	go keepUp("Carrier's watch", func() error {
		g, err := carrierWatch.Recv()
		for _, c := range g.GetSpec().GetConstraints() {
			fmt.Println("carrier:", c.Type, c.Effective)
		}
		return err
	})
	orders := serverAtHTTPPort(relayToSDK)
	go keepUp("its port", orders.ListenAndServe)
	if len(args) > 0 && args[0] == "ready" {
		if _, err := agones.Ready(ctx, none); err != nil {
			return err
		}
	}
	fmt.Println("signal:", <-signals)
	return orders.Shutdown(ctx) // an order that opens a gate may bring the signal before it is answered
})

// relayToSDK passes /agones/PATH and /carrier/PATH on to that SDK's HTTP port, which only the game's own uid may call.
func relayToSDK(w http.ResponseWriter, r *http.Request) {
	sdk, path, _ := strings.Cut(r.URL.Path[1:], "/")
	answer := Fetch(r.Context(), r.Method, "http://127.0.0.1:"+os.Getenv(strings.ToUpper(sdk)+"_SDK_HTTP_PORT")+"/"+path, r.FormValue("body"), nil)
	w.WriteHeader(cmp.Or(answer.Status, http.StatusBadGateway))
	fmt.Fprint(w, answer.Body)
}

// WitnessFleet returns a workload file for a fleet of Agones games that are ready at once.
func WitnessFleet(t testing.TB, name string, count int, settings ...string) string {
	return WriteWorkload(t, `fleet %q {
		count = %d
		sdk = "agones"
		command = %s
		shutdown_delay = "0s"
		port "http" {}
		health { failures = 20 }
		%s
	}`, name, count, WitnessStandIn.HCL("ready"), strings.Join(settings, "\n"))
}

// Witness is a running WitnessStandIn.
type Witness struct {
	t       testing.TB
	id, URL string
	// dir has its log on the node, which can be read whatever has become of the cluster.
	dir string
	// Client is nil unless the game is in another network namespace.
	Client *http.Client
	Echoes int
}

// WitnessOf returns the game of a container on the agent, which must have a data directory.
func (a *Agent) WitnessOf(id string, ports map[string]int) *Witness {
	return &Witness{t: a.T, id: id, URL: "http://" + a.Address + ":" + strconv.Itoa(ports["http"]), dir: a.DataDir + "/work/containers/" + id}
}

// Call has the game call its SDK, as in Call("PUT /carrier/condition", body).
func (w *Witness) Call(route, body string) {
	w.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	Eventually(w.t, w.id+" to "+route, func() error {
		return fetchWith(w.t.Context(), cmp.Or(w.Client, plainHTTP), method, w.URL+path+"?body="+strings.ReplaceAll(body, " ", "+"), "", nil).Err
	})
}

func (w *Witness) Open(gate string) {
	w.t.Helper()
	w.Call("PUT /carrier/condition", fmt.Sprintf(`{"key": %q, "value": "True"}`, gate))
}

func (w *Witness) AwaitOutput(parts ...string) {
	w.t.Helper()
	Eventually(w.t, w.id+" to say so", func() error { return Contains(w.Output(), parts...) })
}

// Undisturbed checks that the game has had no signal, and that the streams which it opened at its start still work.
func (w *Witness) Undisturbed(state, after string) {
	w.t.Helper()
	w.Echoes++
	w.Call("PUT /agones/metadata/label", fmt.Sprintf(`{"key": "echo", "value": "n%d"}`, w.Echoes))
	w.AwaitOutput(fmt.Sprintf(" n%d\n", w.Echoes))
	text := w.Output()
	if strings.Contains(text, "signal:") || strings.Contains(text, "broken:") || !strings.Contains(text, fmt.Sprintf("%s n%d\n", state, w.Echoes)) {
		w.t.Fatalf("after %s, %s should be %s, and has recorded:\n%s", after, w.id, state, text)
	}
}

// Claim returns a claim that must succeed.
func (a *Agent) Claim(fleet string, request api.ClaimRequest) api.Claim {
	a.T.Helper()
	claim, err := a.API().Claim(a.T.Context(), fleet, request)
	Must(a.T, err)
	return claim
}

// AwaitContainer waits until the container meets the condition, and returns it.
func (a *Agent) AwaitContainer(id, what string, holds func(api.Container) bool) (found api.Container) {
	a.T.Helper()
	Eventually(a.T, id+" to be "+what, func() error {
		list, err := a.Containers("")
		for _, found = range list {
			if found.ID == id {
				if holds(found) {
					return nil
				}
				return fmt.Errorf("it is %+v", found)
			}
		}
		return cmp.Or(err, fmt.Errorf("it is not listed"))
	})
	return found
}

func IsEnded(c api.Container) bool    { return c.Ended() }
func IsDraining(c api.Container) bool { return c.Draining }

func (w *Witness) Output() string {
	var text []byte
	for more := true; more; {
		chunk, err := logs.Read(w.dir, &wire.LogQuery{StdoutOffset: int64(len(text)), StderrOffset: math.MaxInt64})
		Must(w.t, err)
		text, more = append(text, chunk.Stdout...), chunk.More
	}
	return string(text)
}

// LocalSDK is a run of `muster sdk local` on free ports.
type LocalSDK struct {
	*Process
	// Env is what a game needs to find it.
	Env         []string
	controlPort string
}

func StartLocalSDK(t *testing.T, flags ...string) *LocalSDK {
	t.Helper()
	s := &LocalSDK{Process: Invocation{}.Start(t, slices.Concat([]string{
		"sdk", "local", "-carrier-grpc-port=0", "-carrier-http-port=0", "-agones-grpc-port=0", "-agones-http-port=0", "-control-port=0",
	}, flags)...)}
	s.AwaitOutput("Ctrl-C")
	s.Env = regexp.MustCompile(`\w+_PORT=\d+`).FindAllString(s.Output(), -1)
	s.controlPort = regexp.MustCompile(`on port (\d+)`).FindStringSubmatch(s.Output())[1]
	return s
}

// Order runs `muster sdk` with these arguments, and expects it to succeed.
func (s *LocalSDK) Order(args ...string) string {
	s.T.Helper()
	return Invocation{}.OK(s.T, slices.Concat([]string{"sdk"}, args, []string{"-control-port", s.controlPort})...)
}

func (s *LocalSDK) Refuses(order string) string {
	s.T.Helper()
	return Invocation{}.Fails(s.T, "sdk", order, "-control-port", s.controlPort)
}
