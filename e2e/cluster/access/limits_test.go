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
	"net/url"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	. "github.com/muster-cluster/muster/e2e/harness"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/rpc/musterv1"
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

func TestRequestsPastALimitAreRefusedByName(t *testing.T) {
	t.Parallel()
	a := StartDev(t, WithoutWork)
	for _, path := range jsonRoutes {
		Must(t, cmp.Or(
			refusedWith(a.Put(path, nested(`{"a":`, "1", "}", 1000)), 400, "nested too deeply", "64"),
			refusedWith(a.Put(path, `{"Checks":[`+strings.Repeat("{},", 100_000)+"{}]}"), 413, "values", "100000"),
			refusedWith(openWire(t, "tcp", a.HTTPAddr(), head("PUT "+path, "Content-Length: 200000000")).reply(), 413, "the limit is"),
		))
	}
	// Some clients read nothing until they have sent all.
	patient := openWire(t, "tcp", a.HTTPAddr(), head("PUT /v1/kv/k", "Connection: close", "Content-Length: 16777216"))
	_, err := patient.Write(make([]byte, 16<<20))
	Must(t, cmp.Or(err, refusedWith(patient.reply(), 413, "524288")))

	register := func(service string) Reply {
		return a.Put("/v1/catalog/register", `{"Node": "n", "Address": "10.0.0.1", "Service": {"Service": "s", `+service+`}}`)
	}
	proxy := func(depth int) string {
		return `"Kind": "connect-proxy", "Port": 1, "Proxy": {"DestinationServiceName": "d", "Config": ` + nested(`{"a":`, "1", "}", depth) + "}"
	}
	filtered := func(filter string) Reply { return a.Get("/v1/catalog/nodes?filter=" + url.QueryEscape(filter)) }
	Must(t, cmp.Or(
		register(proxy(64)).Err,
		refusedWith(register(proxy(65)), 500, "Proxy.Config is nested too deeply"),
		register(`"Tags": [`+strings.Repeat(`"[[[",`, 1023)+`"\"["]`).Err,
		refusedWith(register(`"Tags": [`+strings.Repeat(`"t",`, 1024)+`"t"]`), 500, "1025 tags"),
		refusedWith(register(`"Address": "`+strings.Repeat("a", 513)+`"`), 500, "address is 513 bytes"),
		refusedWith(a.Put("/v1/catalog/deregister", `{"Node": "n"}]`), 400, "more after"),
		refusedWith(a.Put("/v1/kv/"+strings.Repeat("k", 4097), ""), 500, "4097 bytes"),
		refusedWith(a.Get("/v1/status/leader", "X-Padding: "+strings.Repeat("x", 100<<10)), 431),
		refusedWith(openWire(t, "tcp", a.HTTPAddr(), head("PUT /v1/snapshot", "Content-Length: 3000000000")).reply(), 413, "the limit is"),
		filtered(nested("(", `Node == "n"`, ")", 4)).Err,
		refusedWith(filtered(nested("(", `Node == "n"`, ")", 5)), 400, "5 deep"),
		Contains(a.Refuses("kv", "put", "big", "@"+WriteFile(t, "big", strings.Repeat("x", 8<<20))), "524288"),
		Contains(a.Refuses("apply", WriteWorkload(t, `job "j" { command = %s }`, nested("[", "", "]", 100_000))), "nested more than 32"),
		Contains(a.Refuses("validate", WriteFile(t, "agent.hcl", "node_meta = "+nested("[", "", "]", 100_000))), "nested more than 32"),
	))
	var many strings.Builder
	for i := range 1025 {
		fmt.Fprintf(&many, "job \"j%d\" { command = [\"true\"] }\n", i)
	}
	Must(t, Contains(a.Refuses("apply", WriteFile(t, "many.hcl", many.String())), "1024"))

	conn := DialGRPC(t, a.GRPCAddr(), nil)
	err = conn.Invoke(t.Context(), "/muster.v1.Catalog/Register", &musterv1.Node{Node: strings.Repeat("n", 4<<20)}, &musterv1.Node{})
	Must(t, Equal(status.Code(err), codes.ResourceExhausted))
	_, err = musterv1.NewCatalogClient(conn).Register(t.Context(), &musterv1.RegisterRequest{Checks: make([]*musterv1.HealthCheck, 1<<20)})
	Must(t, Contains(fmt.Sprint(err), "the limit is 100000"))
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
