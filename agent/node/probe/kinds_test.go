package probe

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/muster-cluster/muster/structs"
)

// TestMain lets the test binary be a script: given "exit N" it prints a lot and does so, and given "hang" it does that.
func TestMain(m *testing.M) {
	switch args := slices.Concat(os.Args, []string{""}); args[1] {
	case "exit":
		code, _ := strconv.Atoi(args[2])
		fmt.Print(strings.Repeat("x", 1<<20))
		os.Exit(code)
	case "hang":
		time.Sleep(time.Hour)
	}
	m.Run()
}

func expect(t *testing.T, p Probe, timeout time.Duration, status structs.Health, output string) {
	t.Helper()
	if got := Run(t.Context(), p, timeout); got.Status != status || !strings.Contains(got.Output(), output) || len(got.Output()) > structs.MaxCheckOutputBytes {
		t.Errorf("%+v: got %s with %.200q, want %s with %q", p, got.Status, got.Output(), status, output)
	}
}

func TestScript(t *testing.T) {
	for code, status := range []structs.Health{structs.Passing, structs.Warning, structs.Critical} {
		expect(t, Script{Args: []string{os.Args[0], "exit", strconv.Itoa(code)}}, waitLimit, status, "xxx")
	}
	expect(t, Script{Args: []string{os.Args[0], "hang"}}, 50*time.Millisecond, structs.Critical, "within the timeout")
	expect(t, Script{Args: []string{"/no/such/program"}}, waitLimit, structs.Critical, "no such file")
}

func TestOverTLS(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.URL.Path == "/moved" {
			http.Redirect(w, r, "/", http.StatusFound)
		}
		fmt.Fprintln(w, r.Method, r.Host, r.Header.Get("X-Probe"), string(body))
	}))
	server.EnableHTTP2, server.TLS = true, &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	server.StartTLS()
	defer server.Close()
	address, trusting := server.Listener.Addr().String(), &tls.Config{InsecureSkipVerify: true}

	post := HTTP{URL: server.URL, Method: http.MethodPost, Header: map[string][]string{"host": {"web"}, "x-probe": {"1"}}, Body: "hi", TLS: trusting}
	expect(t, post, waitLimit, structs.Passing, "200 OK Output: POST web 1 hi")
	expect(t, HTTP{URL: server.URL + "/moved", TLS: trusting, Redirects: NoRedirects}, waitLimit, structs.Critical, "302")
	expect(t, HTTP{URL: server.URL}, waitLimit, structs.Critical, "certificate")
	expect(t, TCP{Address: address, TLS: trusting}, waitLimit, structs.Passing, "Success")
	expect(t, TCP{Address: address, TLS: &tls.Config{}}, waitLimit, structs.Critical, "certificate")
	expect(t, H2Ping{Address: address, TLS: trusting}, waitLimit, structs.Passing, "Success")
}

func TestGRPC(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server, states, address := grpc.NewServer(), health.NewServer(), listener.Addr().String()
	states.SetServingStatus("down", grpc_health_v1.HealthCheckResponse_NOT_SERVING)
	grpc_health_v1.RegisterHealthServer(server, states)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()

	expect(t, GRPC{Target: address}, waitLimit, structs.Passing, "success")
	expect(t, GRPC{Target: address + "/down"}, waitLimit, structs.Critical, "NOT_SERVING")
	expect(t, GRPC{Target: address + "/other"}, waitLimit, structs.Critical, "NotFound")
	expect(t, H2Ping{Address: address}, waitLimit, structs.Passing, "Success")
}

func TestUDPFailsOnlyIfRefused(t *testing.T) {
	silent, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := UDP{Address: silent.LocalAddr().String()}
	expect(t, p, 500*time.Millisecond, structs.Passing, "Success")
	silent.Close()
	expect(t, p, waitLimit, structs.Critical, "refused")
}
