package access

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	. "github.com/muster-cluster/muster/e2e/harness"
	"github.com/muster-cluster/muster/rpc"
)

// rawConn is a bare connection, for what no client would send.
type rawConn struct {
	net.Conn
	replies *bufio.Reader
}

func openWire(t testing.TB, network, address, opening string) rawConn {
	t.Helper()
	c, err := net.Dial(network, address)
	Must(t, err)
	t.Cleanup(func() { c.Close() })
	Must(t, c.SetDeadline(time.Now().Add(WaitLimit)))
	_, _ = io.WriteString(c, opening) // the agent may hang up before the end
	return rawConn{c, bufio.NewReaderSize(c, 512)}
}

// head is an HTTP request without its body.
func head(methodAndPath string, headers ...string) string {
	return strings.Join(append([]string{methodAndPath + " HTTP/1.1", "Host: localhost"}, headers...), "\r\n") + "\r\n\r\n"
}

func (w rawConn) reply() Reply {
	resp, err := http.ReadResponse(w.replies, nil)
	if err != nil {
		return Reply{Err: err}
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return Reply{Status: resp.StatusCode, Header: resp.Header, Body: string(body), Err: err}
}

// hungUp waits for the agent to end the connection.
func (w rawConn) hungUp() error {
	_, err := io.Copy(io.Discard, w.replies)
	if failure, ok := err.(net.Error); ok && failure.Timeout() { //nolint:errorlint // a connection's errors are not wrapped
		return fmt.Errorf("%s keeps the connection open", w.RemoteAddr())
	}
	return nil
}

func refusedWith(r Reply, status int, parts ...string) error {
	if r.Status != status {
		return fmt.Errorf("got %d %.300q (%.300s), want %d", r.Status, r.Body, fmt.Sprint(r.Err), status)
	}
	return Contains(r.Body, parts...)
}

// awaitGauge waits until one of the agent's metrics has a value.
func awaitGauge(a *Agent, name string, want int) {
	a.T.Helper()
	Eventually(a.T, fmt.Sprint(name, " to be ", want), func() error {
		_, rest, _ := strings.Cut(a.Get("/v1/agent/metrics?format=prometheus").Body, "\n"+name+" ")
		value, _, _ := strings.Cut(rest, "\n")
		return Equal(value, fmt.Sprint(want))
	})
}

func nested(opener, core, closer string, depth int) string {
	return strings.Repeat(opener, depth) + core + strings.Repeat(closer, depth)
}

var jsonRoutes = []string{
	"/v1/catalog/register", "/v1/catalog/deregister", "/v1/txn", "/v1/session/create", "/v1/agent/service/register",
	"/v1/agent/check/register", "/v1/fleet/arena/claim",
}

// rawCodec sends bytes as they are.
type rawCodec struct{}

func (rawCodec) Name() string                  { return "msgpack" }
func (rawCodec) Marshal(v any) ([]byte, error) { return v.([]byte), nil }
func (rawCodec) Unmarshal([]byte, any) error   { return nil }

func TestServerPortRefusesLargeAndDeepCalls(t *testing.T) {
	t.Parallel()
	a := StartDev(t, WithoutWork)
	conn, err := grpc.NewClient("passthrough:///server", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return rpc.Dial(ctx, net.JoinHostPort(a.Address, "8300"), rpc.ProtocolGRPC, nil)
		}))
	Must(t, err)
	defer conn.Close()
	call := func(message []byte) string {
		return fmt.Sprint(conn.Invoke(t.Context(), "/muster.internal.Server/"+rpc.KVApply.Name(), message, nil, grpc.ForceCodec(rawCodec{})))
	}
	Must(t, cmp.Or(
		Contains(call(make([]byte, 8<<20+1)), "larger than max"),
		Contains(call(append([]byte("\x81\xa1?"), bytes.Repeat([]byte{0x91}, 1<<20)...)), "depth"),
		a.Put("/v1/kv/still", "here").Err,
	))
}

func TestAFullAgentMakesRoomAndKeepsItsWatchers(t *testing.T) {
	t.Parallel()
	const watches = 270
	a := StartDev(t, WithoutWork, WithPrefix("sh", "-c", `ulimit -n 400 && exec "$@"`, "sh"))
	Must(t, a.Put("/v1/kv/k", "old").Err)
	watch := head(fmt.Sprint("GET /v1/kv/k?raw&index=", a.Get("/v1/kv/k").Index()))
	var watchers []rawConn
	for range watches {
		watchers = append(watchers, openWire(t, "tcp", a.HTTPAddr(), watch))
	}
	awaitGauge(a, "muster_watch_callers", watches)
	writer := openWire(t, "tcp", a.HTTPAddr(), watch)
	Must(t, refusedWith(writer.reply(), 429, "270 reads are blocked"))

	Must(t, cmp.Or(a.Put("/v1/kv/other", "passes").Err, Contains(a.Muster("members"), a.Name)))
	// More callers than there is room for take the places of idle ones, and of no watcher.
	for range 100 {
		Must(t, openWire(t, "tcp", a.HTTPAddr(), head("GET /v1/status/leader")).reply().Err)
	}
	Must(t, cmp.Or(writer.hungUp(), Contains(a.Log(), "closing connections"), a.Put("/v1/kv/k", "new").Err))
	for _, w := range watchers {
		Must(t, Equal(w.reply().Body, "new"))
		w.Close()
	}
	Eventually(t, "room", func() error { return a.HoldsKey("k", "new") })
}
