package sdk

import (
	"bufio"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/muster-cluster/muster/structs"
)

func at(seconds int) structs.Time { return structs.Time(seconds) * structs.Time(structs.Second) }

func testGame(gate string) *structs.GameServer {
	return &structs.GameServer{
		Identity: structs.Identity{
			ID: "g1", Application: "arena", Revision: 3, Node: "n1", Address: "10.0.0.1", CreatedAt: at(100),
			ReadinessGates: []string{gate}, DeletableGates: []string{"retired"},
		},
		PublicAddress: "192.0.2.1",
		Ports:         []structs.GamePort{{Name: "game", Protocol: "udp", Number: 7000}, {Name: "voice", Protocol: "tcp", Number: 7001, Last: 7004}},
		Process:       structs.Process{StartedAt: at(101)},
		Game: structs.Game{GameData: structs.GameData{
			Counters: map[string]structs.GameCounter{"rooms": {Count: 1, Capacity: 3}},
			Lists:    map[string]structs.GameList{"maps": {Values: []string{"dust"}, Capacity: 2}},
		}},
	}
}

func keepAll(_, _ *structs.GameServer) error { return nil }

// fixture is an endpoint, and the record behind it, which shows its heartbeats.
type fixture struct {
	*Record
	t          testing.TB
	endpoint   *Endpoint
	heartbeats chan struct{}
}

func (f *fixture) Heartbeat() { f.heartbeats <- struct{}{} }

// sharedServer serves every test's endpoints, as one serves all of a node's.
var sharedServer = NewServer(slog.New(slog.DiscardHandler))

func serve(t testing.TB, g *structs.GameServer, options Options) *fixture {
	t.Helper()
	f := &fixture{Record: NewRecord(g, structs.Now(), keepAll), t: t, heartbeats: make(chan struct{}, 2)}
	t.Cleanup(f.Close)
	var err error
	f.endpoint, err = sharedServer.Open(f, options)
	must(t, err)
	t.Cleanup(f.endpoint.Close)
	return f
}

func (f *fixture) address(variable string) string {
	return "127.0.0.1:" + f.endpoint.Ports.Env()[variable]
}

func (f *fixture) dial(variable string) *grpc.ClientConn {
	f.t.Helper()
	conn, err := grpc.NewClient(f.address(variable), grpc.WithTransportCredentials(insecure.NewCredentials()))
	must(f.t, err)
	f.t.Cleanup(func() { conn.Close() })
	return conn
}

func (f *fixture) drain() {
	_, err := f.Update(always(func(g *structs.GameServer, _ structs.Time) {
		g.MarkDraining(structs.Drain{Reason: "scaled down"}, at(200))
	}))
	must(f.t, err)
}

// call takes "METHOD PATH BODY", and returns "STATUS BODY".
func (f *fixture) call(variable, line string, header http.Header) string {
	f.t.Helper()
	words := strings.SplitN(line+" ", " ", 3)
	request, err := http.NewRequest(words[0], "http://"+f.address(variable)+words[1], strings.NewReader(strings.TrimSpace(words[2])))
	must(f.t, err)
	request.Header, request.Close = header, true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "no answer: " + err.Error()
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(f.t, err)
	return fmt.Sprint(response.StatusCode, " ", string(body))
}

// script makes each call, and expects its answer to contain the text beside it.
func (f *fixture) script(variable string, steps [][2]string) {
	f.t.Helper()
	for _, step := range steps {
		if got := f.call(variable, step[0], nil); !strings.Contains(got, step[1]) {
			f.t.Errorf("%.200s\n got %s\nwant %s", step[0], got, step[1])
		}
	}
}

// watchLines returns a function that reads the next line of an HTTP watch.
func (f *fixture) watchLines(variable string) func() string {
	f.t.Helper()
	response, err := http.Get("http://" + f.address(variable) + "/watch/gameserver")
	must(f.t, err)
	f.t.Cleanup(func() { response.Body.Close() })
	lines := bufio.NewReader(response.Body)
	return func() string {
		line, _ := lines.ReadString('\n')
		return line
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("\n got %v\nwant %v", got, want)
	}
}

func expectIn(t testing.TB, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Errorf("%s is missing from %s", part, text)
	}
}
