//go:build root

package access

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
	"google.golang.org/protobuf/proto"

	. "github.com/muster-cluster/muster/e2e/harness"
	"github.com/muster-cluster/muster/rpc/musterv1"
)

// besieged is a keyed server with a fleet for its administrator to stop.
type besieged struct {
	*Agent
	keys KeyDir
}

func startBesieged(t *testing.T) besieged {
	keys := Keygen(t)
	a := StartServers(t, 1, WithKeys(keys), func(a *Agent) { a.ClientAddress = a.Address })[0]
	a.Muster("apply", WriteWorkload(t, `fleet "idle" { command = %s }`, IdleStandIn.HCL()))
	return besieged{a, keys}
}

// holds has the administrator stop the fleet, by both ports, and judges the memory of the agents.
func (b besieged) holds(others ...*Agent) {
	b.T.Helper()
	b.Command("MUSTER_HTTP_ADDR=https://"+b.HTTPSAddr(), "MUSTER_CACERT="+b.keys.Path("ca.pem")).OK(b.T, "stop", "idle")
	b.Muster("delete", "idle")
	for _, a := range append(others, b.Agent) {
		if peak := a.PeakMiB(); peak >= 300 {
			b.T.Errorf("the memory of %s peaked at %d MiB", a.Name, peak)
		} else {
			b.T.Logf("the memory of %s peaked at %d MiB", a.Name, peak)
		}
	}
}

// rawCaller speaks HTTP/2 frame by frame, with no token unless it is given one. Its writes fail once the agent has hung up.
type rawCaller struct {
	*http2.Framer
	token  string
	stream uint32
}

func (b besieged) dialRaw(window uint32) *rawCaller {
	trust := b.keys.Trust("")
	trust.NextProtos = []string{"h2"}
	conn, err := tls.Dial("tcp", b.HTTPSAddr(), trust)
	Must(b.T, err)
	b.T.Cleanup(func() { conn.NetConn().Close() })
	go func() { _, _ = io.Copy(io.Discard, conn) }() // until it is closed
	_, err = io.WriteString(conn, http2.ClientPreface)
	c := &rawCaller{Framer: http2.NewFramer(conn, nil), stream: 1}
	Must(b.T, cmp.Or(err, c.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize, Val: window})))
	return c
}

// begin sends a call's headers, and the start of a request of that length.
func (c *rawCaller) begin(method string, length int) (stream uint32, _ error) {
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	for _, field := range [][2]string{
		{":method", "POST"}, {":scheme", "https"}, {":path", method}, {":authority", "agent"}, {"content-type", "application/grpc"}, {"x-consul-token", c.token},
	} {
		_ = encoder.WriteField(hpack.HeaderField{Name: field[0], Value: field[1]}) // a buffer cannot fail
	}
	stream, c.stream = c.stream, c.stream+2
	return stream, cmp.Or(
		c.WriteHeaders(http2.HeadersFrameParam{StreamID: stream, BlockFragment: block.Bytes(), EndHeaders: true}),
		c.WriteData(stream, false, binary.BigEndian.AppendUint32([]byte{0}, uint32(length))),
	)
}

func TestUnfinishedCallsCannotExhaustAnAgent(t *testing.T) {
	b, piece := startBesieged(t), make([]byte, 16<<10)
	const method = musterv1.Catalog_Watch_FullMethodName
	for name, attack := range map[string]func(*rawCaller) error{
		"200 calls of 4 MiB": func(c *rawCaller) (err error) {
			var streams []uint32
			for range 200 {
				stream, _ := c.begin(method, 4<<20) // the later writes show a failure
				streams = append(streams, stream)
			}
			for i := 0; i < 255*len(streams) && err == nil; i++ {
				err = c.WriteData(streams[i%len(streams)], false, piece)
			}
			return err
		},
		"calls that send nothing": func(c *rawCaller) (err error) {
			for i := 0; i < 1<<20 && err == nil; i++ {
				_, err = c.begin(method, 1)
			}
			return err
		},
	} {
		for range 4 {
			if attack(b.dialRaw(1<<16)) == nil {
				t.Errorf("%s: the connection is still open", name)
			}
		}
	}
	b.holds()
}

func TestSlowReadersCannotExhaustAnAgent(t *testing.T) {
	b := startBesieged(t)
	client := StartClient(t, []*Agent{b.Agent}, WithKeys(b.keys), WithFlags("-work=false"))
	value := strings.Repeat("x", 512<<10)
	for i := range 40 {
		Must(t, b.Put(fmt.Sprint("/v1/kv/large/", i), value).Err)
	}
	index := b.Get("/v1/kv/large?keys").Index()
	for _, a := range []*Agent{b.Agent, client} {
		var (
			readers  sync.WaitGroup
			statuses = make([]int, 20)
		)
		for i := range statuses {
			listing := fmt.Sprintf("GET /v1/kv/large?recurse&token=%s&relay-factor=%d", b.keys.Token(), i)
			w := openWire(t, "tcp", a.HTTPAddr(), head(listing))
			readers.Go(func() {
				if resp, err := http.ReadResponse(w.replies, nil); err == nil { //nolint:bodyclose // to leave it unread is the point
					statuses[i] = resp.StatusCode
				}
			})
		}
		readers.Wait()
		t.Logf("the slow readers got %v", statuses)
		Must(t, Equal(slices.ContainsFunc(statuses, func(status int) bool { return status != 200 && status != 429 }), false))
		Eventually(t, "a reader that does read", func() error {
			r := a.Get("/v1/kv/large?recurse")
			return cmp.Or(r.Err, Equal(len(r.Body) > 40*len(value), true))
		})
	}

	// Watches of it keep their places, and not their results.
	var watchers []rawConn
	for i := range 12 {
		watchers = append(watchers, openWire(t, "tcp", b.HTTPAddr(), head(fmt.Sprintf("GET /v1/kv/large?recurse&token=%s&index=%d&relay-factor=%d", b.keys.Token(), index, i))))
		awaitGauge(b.Agent, "muster_watch_callers", len(watchers))
	}
	Must(t, b.Request("DELETE", "/v1/kv/large?recurse", "").Err)
	for _, w := range watchers {
		Must(t, Equal(w.reply().Status, http.StatusNotFound))
	}
	b.holds(client)
}

func TestSlowGRPCReadersCannotExhaustAnAgent(t *testing.T) {
	b := startBesieged(t)
	tags, _ := json.Marshal(append(slices.Repeat([]string{strings.Repeat("t", 500)}, 1000), "t")) // strings cannot fail
	for i := range 20 {
		Must(t, b.Put("/v1/catalog/register", fmt.Sprintf(`{"Node": "n%d", "Address": "127.0.0.1", "Service": {"Service": "big", "Tags": %s}}`, i, tags)).Err)
	}
	var callers []*rawCaller
	for i := range 60 {
		request, err := proto.Marshal(&musterv1.ServiceRequest{Service: "big", Tags: slices.Repeat([]string{"t"}, i)})
		c := b.dialRaw(0)
		c.token, callers = b.keys.Token(), append(callers, c)
		stream, unsent := c.begin(musterv1.Catalog_Watch_FullMethodName, len(request))
		Must(t, cmp.Or(err, unsent, c.WriteData(stream, true, request)))
	}
	Eventually(t, "one to be cut off", func() error {
		return Equal(slices.ContainsFunc(callers, func(c *rawCaller) bool { return c.WritePing(true, [8]byte{}) != nil }), true)
	})
	b.holds()
}

func TestIdleConnectionsShutNobodyOut(t *testing.T) {
	for name, opening := range map[string]string{
		"silent": "", "begun": "G", "used": head("GET /v1/status/leader"),
		"a long header": "GET / HTTP/1.1\r\nHost: x\r\nX-A: " + strings.Repeat("a", 30_000),
	} {
		t.Run(name, func(t *testing.T) {
			b := startBesieged(t)
			for i := range 15_500 {
				address := b.HTTPAddr()
				if i%10 == 0 && opening != "" {
					address = Pick(rand.New(rand.NewPCG(uint64(i), 0)), b.HTTPSAddr(), net.JoinHostPort(b.Address, "8300"), net.JoinHostPort(b.Address, "8301"))
				}
				openWire(t, "tcp", address, opening)
			}
			b.holds()
		})
	}
}
