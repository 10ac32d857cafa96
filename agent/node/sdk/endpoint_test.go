package sdk

import (
	"io"
	"net"
	"net/http"
	"runtime"
	"testing"

	"github.com/muster-cluster/muster/rpc/agonessdk"
)

func TestEndpointsShareAServerAndNothingElse(t *testing.T) {
	closed, open := serve(t, testGame("loaded"), Options{}), serve(t, testGame("loaded"), Options{})
	stream, err := agonessdk.NewSDKClient(closed.dial(agonesGRPC)).WatchGameServer(t.Context(), &agonessdk.Empty{})
	must(t, err)
	_, err = stream.Recv()
	must(t, err)
	nextLine := open.watchLines(agonesHTTP)
	nextLine()

	closed.endpoint.Close()
	_, err = stream.Recv()
	expect(t, err != nil, true)
	_, err = agonessdk.NewSDKClient(open.dial(agonesGRPC)).Allocate(t.Context(), &agonessdk.Empty{})
	must(t, err)
	expectIn(t, nextLine(), `"state":"Allocated"`)
	g, _ := closed.Get()
	expect(t, g.Claim, nil)
}

func TestOpenSaysWhichPortIsTaken(t *testing.T) {
	f := serve(t, testGame("loaded"), Options{})
	_, err := sharedServer.Open(f, Options{Ports: Ports{AgonesHTTP: f.endpoint.Ports.AgonesHTTP}})
	if err == nil {
		t.Fatal("two endpoints have one port")
	}
	expectIn(t, err.Error(), "Agones' HTTP: listen tcp "+f.address(agonesHTTP))
}

func TestAnEndpointBoundsItsConnections(t *testing.T) {
	f := serve(t, testGame("loaded"), Options{})
	var last net.Conn
	for range maxConns + 1 {
		conn, err := net.Dial("tcp", f.address(carrierHTTP))
		must(t, err)
		defer conn.Close()
		last = conn
	}
	_, err := last.Read(make([]byte, 1))
	expect(t, err, io.EOF)
	f.endpoint.mu.Lock()
	defer f.endpoint.mu.Unlock()
	expect(t, len(f.endpoint.conns), maxConns)
}

func TestWebPagesAreRefused(t *testing.T) {
	f := serve(t, testGame("loaded"), Options{})
	for origin, want := range map[string]string{
		"https://example.com": "403", "http://localhost.example.com": "403", "null": "403", "http://localhost:3000": "200", "http://[::1]:80": "200",
	} {
		expect(t, origin+" "+f.call(agonesHTTP, "POST /allocate {}", http.Header{"Origin": {origin}})[:3], origin+" "+want)
	}
}

// BenchmarkEndpointAtRest reports what an endpoint and its record keep in memory.
func BenchmarkEndpointAtRest(b *testing.B) {
	const endpoints = 200
	inUse := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc + stats.StackInuse)
	}
	for b.Loop() {
		before := inUse()
		var open []*fixture
		for range endpoints {
			open = append(open, serve(b, testGame("loaded"), Options{}))
		}
		b.ReportMetric((inUse()-before)/endpoints, "B/endpoint")
		for _, f := range open {
			f.endpoint.Close()
		}
	}
}
