package probe

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/muster-cluster/muster/structs"
)

const waitLimit = 30 * time.Second

func TestHTTP(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a redirect led to another service") }))
	defer other.Close()
	mux := http.NewServeMux()
	mux.HandleFunc("/status/{code}", func(w http.ResponseWriter, r *http.Request) {
		code, _ := strconv.Atoi(r.PathValue("code"))
		w.WriteHeader(code)
	})
	mux.Handle("/moved", http.RedirectHandler("/status/200", http.StatusFound))
	mux.Handle("/loop", http.RedirectHandler("/loop", http.StatusFound))
	mux.Handle("/away", http.RedirectHandler(other.URL, http.StatusFound))
	server := httptest.NewServer(mux)
	defer server.Close()

	for path, want := range map[string]struct {
		status  structs.Health
		outcome string
	}{
		"/status/200": {structs.Passing, "200 OK"},
		"/status/204": {structs.Passing, "204 No Content"},
		"/status/300": {structs.Critical, "300 Multiple Choices"},
		"/status/429": {structs.Warning, "429 Too Many Requests"},
		"/status/503": {structs.Critical, "503 Service Unavailable"},
		"/moved":      {structs.Passing, "200 OK"},
		"/loop":       {structs.Critical, "302 Found"},
		"/away":       {structs.Critical, "302 Found"},
	} {
		got := Run(t.Context(), HTTP{URL: server.URL + path}, waitLimit)
		if got.Status != want.status || got.Summary != "HTTP GET "+server.URL+path+": "+want.outcome {
			t.Errorf("%s: got %+v, want %+v", path, got, want)
		}
	}
}

func TestHTTPCutsAnEndlessBodyShort(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for err := error(nil); err == nil; {
			_, err = fmt.Fprint(w, "more ")
		}
	}))
	defer server.Close()
	got := Run(t.Context(), HTTP{URL: server.URL}, waitLimit)
	if got.Status != structs.Passing || len(got.Detail) != structs.MaxCheckOutputBytes {
		t.Errorf("got %s with %d bytes", got.Status, len(got.Detail))
	}
}

func TestHTTPTimesOut(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	defer server.Close()
	got := Run(t.Context(), HTTP{URL: server.URL}, 20*time.Millisecond)
	if got.Status != structs.Critical || !strings.HasSuffix(got.Summary, "no answer within the timeout") {
		t.Errorf("got %+v", got)
	}
}

func TestHTTPLeavesNoConnection(t *testing.T) {
	closed := make(chan struct{})
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateClosed {
			close(closed)
		}
	}
	server.Start()
	defer server.Close()
	Run(t.Context(), HTTP{URL: server.URL}, waitLimit)
	select {
	case <-closed:
	case <-time.After(waitLimit):
		t.Error("the connection is still open")
	}
}

func TestTCP(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := TCP{Address: listener.Addr().String()}
	if got := Run(t.Context(), p, waitLimit); got.Status != structs.Passing {
		t.Errorf("while listening: got %+v", got)
	}
	listener.Close()
	if got := Run(t.Context(), p, waitLimit); got.Status != structs.Critical || !strings.Contains(got.Summary, "refused") {
		t.Errorf("after closing: got %+v", got)
	}
}
