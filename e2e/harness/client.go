package harness

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/muster-cluster/muster/api"
)

func (a *Agent) clientHost() string { return cmp.Or(a.ClientAddress, a.Address) }
func (a *Agent) HTTPAddr() string   { return net.JoinHostPort(a.clientHost(), "8500") }
func (a *Agent) GRPCAddr() string   { return net.JoinHostPort(a.clientHost(), "8502") }
func (a *Agent) DNSAddr() string    { return net.JoinHostPort(a.clientHost(), "8600") }

// Command runs muster against the agent, with more entries in its environment.
func (a *Agent) Command(env ...string) Invocation {
	in := a.CLI
	in.Env = append([]string{"MUSTER_HTTP_ADDR=" + a.HTTPAddr()}, in.Env...)
	return in.WithEnv(env...)
}

// Muster returns the output of a command that must succeed.
func (a *Agent) Muster(args ...string) string {
	a.T.Helper()
	return a.Command().OK(a.T, args...)
}

// Refuses returns the complaint of a command that must fail.
func (a *Agent) Refuses(args ...string) string {
	a.T.Helper()
	return a.Command().Fails(a.T, args...)
}

// Try runs a command, whatever its exit status.
func (a *Agent) Try(args ...string) Result {
	a.T.Helper()
	return a.Command().Run(a.T, args...)
}

// Background starts a command without waiting for it.
func (a *Agent) Background(args ...string) *Process {
	a.T.Helper()
	return a.Command().Start(a.T, args...)
}

// API returns a new Go client of the agent.
func (a *Agent) API(changes ...func(*api.Config)) *api.Client {
	a.T.Helper()
	cfg := api.Config{Address: a.HTTPAddr(), Token: a.Header.Get("X-Consul-Token")}
	for _, change := range changes {
		change(&cfg)
	}
	client, err := api.New(cfg)
	Must(a.T, err)
	a.T.Cleanup(client.Close)
	return client
}

// DialGRPC returns a connection that lasts until the test ends. It has no TLS if trust is nil.
func DialGRPC(t testing.TB, address string, trust *tls.Config) *grpc.ClientConn {
	t.Helper()
	security := insecure.NewCredentials()
	if trust != nil {
		security = credentials.NewTLS(trust)
	}
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(security), grpc.WithNoProxy())
	Must(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

// Reply is the outcome of an HTTP request.
type Reply struct {
	Status int
	Header http.Header
	Body   string
	// Err is set if there was no answer, or if its status is not 200.
	Err error
}

func (r Reply) Decode(into any) error {
	if r.Err != nil {
		return r.Err
	}
	return json.Unmarshal([]byte(r.Body), into)
}

// Index returns X-Consul-Index, or 0 if there is none.
func (r Reply) Index() uint64 {
	index, _ := strconv.ParseUint(r.Header.Get("X-Consul-Index"), 10, 64)
	return index
}

// plainHTTP uses no proxy, and keeps no connection that a restart could break.
var plainHTTP = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: WaitLimit}

// Fetch makes a request. It never fails a test, so any goroutine may call it.
func Fetch(ctx context.Context, method, url, body string, header http.Header) Reply {
	return fetchWith(ctx, plainHTTP, method, url, body, header)
}

func fetchWith(ctx context.Context, client *http.Client, method, url, body string, header http.Header) Reply {
	req, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return Reply{Err: err}
	}
	maps.Copy(req.Header, header)
	req.Host = cmp.Or(header.Get("Host"), req.Host)
	resp, err := client.Do(req)
	if err != nil {
		return Reply{Err: err}
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s %s: %s: %s", method, url, resp.Status, data)
	}
	return Reply{Status: resp.StatusCode, Header: resp.Header, Body: string(data), Err: err}
}

// Request calls the agent's HTTP API. Each header is written "Name: value".
func (a *Agent) Request(method, path, body string, headers ...string) Reply {
	header := a.Header.Clone()
	for _, line := range headers {
		name, value, _ := strings.Cut(line, ": ")
		header.Set(name, value)
	}
	return Fetch(a.T.Context(), method, "http://"+a.HTTPAddr()+path, body, header)
}

func (a *Agent) Get(path string, headers ...string) Reply {
	return a.Request(http.MethodGet, path, "", headers...)
}

func (a *Agent) Put(path, body string, headers ...string) Reply {
	return a.Request(http.MethodPut, path, body, headers...)
}

// AwaitBody waits until a GET succeeds, with all the parts in its body.
func (a *Agent) AwaitBody(path string, parts ...string) {
	a.T.Helper()
	Eventually(a.T, a.Name+" to show it at "+path, func() error {
		r := a.Get(path)
		return cmp.Or(r.Err, Contains(r.Body, parts...))
	})
}

// Dig asks the agent's DNS over "udp" or "tcp".
func (a *Agent) Dig(network, name string, kind uint16) (*dns.Msg, error) {
	client := dns.Client{Net: network, Timeout: WaitLimit}
	answer, _, err := client.ExchangeContext(a.T.Context(), new(dns.Msg).SetQuestion(dns.Fqdn(name), kind), a.DNSAddr())
	return answer, err
}

// Containers lists an application's containers, oldest first, or all if it is "".
func (a *Agent) Containers(application string) (list []api.Container, err error) {
	err = a.Get("/v1/containers?application=" + application).Decode(&list)
	return list, err
}

// AwaitReady waits until an application has just so many live containers, all ready, and returns them.
func (a *Agent) AwaitReady(application string, count int) (ready []api.Container) {
	a.T.Helper()
	Eventually(a.T, fmt.Sprintf("%d ready containers of %s", count, application), func() error {
		list, err := a.Containers(application)
		ready = nil
		for _, c := range list {
			if c.Ready && !c.Draining {
				ready = append(ready, c)
			} else if !c.Ended() {
				return fmt.Errorf("one is not ready: %+v", c)
			}
		}
		return cmp.Or(err, Equal(len(ready), count))
	})
	return ready
}

// CallSDK repeats a call until a keeper answers it.
func CallSDK(sdk, method, path, body string) Reply {
	for ; ; time.Sleep(200 * time.Millisecond) {
		if r := Fetch(context.Background(), method, "http://127.0.0.1:"+os.Getenv(sdk+"_SDK_HTTP_PORT")+path, body, nil); r.Status != 0 {
			return r
		}
	}
}

func (a *Agent) SaveSnapshot() string {
	a.T.Helper()
	path := filepath.Join(Sandbox(a.T), rand.Text()+".snap")
	a.Muster("snapshot", "save", path)
	return path
}
