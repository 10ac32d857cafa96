package e2e

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"strconv"
	"strings"

	"github.com/miekg/dns"

	"github.com/muster-cluster/muster/api"
)

func (a *agent) clientHost() string { return cmp.Or(a.ClientAddress, a.Address) }
func (a *agent) httpAddr() string   { return net.JoinHostPort(a.clientHost(), "8500") }
func (a *agent) grpcAddr() string   { return net.JoinHostPort(a.clientHost(), "8502") }
func (a *agent) dnsAddr() string    { return net.JoinHostPort(a.clientHost(), "8600") }

// command runs muster against the agent, with more entries in its environment.
func (a *agent) command(env ...string) invocation {
	in := a.CLI
	in.Env = append([]string{"MUSTER_HTTP_ADDR=" + a.httpAddr()}, in.Env...)
	return in.withEnv(env...)
}

// muster returns the output of a command that must succeed.
func (a *agent) muster(args ...string) string {
	a.t.Helper()
	return a.command().ok(a.t, args...)
}

// refuses returns the complaint of a command that must fail.
func (a *agent) refuses(args ...string) string {
	a.t.Helper()
	return a.command().fails(a.t, args...)
}

// try runs a command, whatever its exit status.
func (a *agent) try(args ...string) result {
	a.t.Helper()
	return a.command().run(a.t, args...)
}

// background starts a command without waiting for it.
func (a *agent) background(args ...string) *process {
	a.t.Helper()
	return a.command().start(a.t, args...)
}

// api returns a new Go client of the agent.
func (a *agent) api(changes ...func(*api.Config)) *api.Client {
	a.t.Helper()
	cfg := api.Config{Address: a.httpAddr(), Token: a.Header.Get("X-Consul-Token")}
	for _, change := range changes {
		change(&cfg)
	}
	client, err := api.New(cfg)
	must(a.t, err)
	a.t.Cleanup(client.Close)
	return client
}

// reply is the outcome of an HTTP request.
type reply struct {
	Status int
	Header http.Header
	Body   string
	// Err is set if there was no answer, or if its status is not 200.
	Err error
}

func (r reply) decode(into any) error {
	if r.Err != nil {
		return r.Err
	}
	return json.Unmarshal([]byte(r.Body), into)
}

// index returns X-Consul-Index, or 0 if there is none.
func (r reply) index() uint64 {
	index, _ := strconv.ParseUint(r.Header.Get("X-Consul-Index"), 10, 64)
	return index
}

// plainHTTP uses no proxy, and keeps no connection that a restart could break.
var plainHTTP = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: waitLimit}

// fetch makes a request. It never fails a test, so any goroutine may call it.
func fetch(ctx context.Context, method, url, body string, header http.Header) reply {
	req, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return reply{Err: err}
	}
	maps.Copy(req.Header, header)
	req.Host = cmp.Or(header.Get("Host"), req.Host)
	resp, err := plainHTTP.Do(req)
	if err != nil {
		return reply{Err: err}
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s %s: %s: %s", method, url, resp.Status, data)
	}
	return reply{Status: resp.StatusCode, Header: resp.Header, Body: string(data), Err: err}
}

// request calls the agent's HTTP API. Each header is written "Name: value".
func (a *agent) request(method, path, body string, headers ...string) reply {
	header := a.Header.Clone()
	for _, line := range headers {
		name, value, _ := strings.Cut(line, ": ")
		header.Set(name, value)
	}
	return fetch(a.t.Context(), method, "http://"+a.httpAddr()+path, body, header)
}

func (a *agent) get(path string, headers ...string) reply {
	return a.request(http.MethodGet, path, "", headers...)
}

func (a *agent) put(path, body string, headers ...string) reply {
	return a.request(http.MethodPut, path, body, headers...)
}

// dig asks the agent's DNS over "udp" or "tcp".
func (a *agent) dig(network, name string, kind uint16) (*dns.Msg, error) {
	client := dns.Client{Net: network, Timeout: waitLimit}
	answer, _, err := client.ExchangeContext(a.t.Context(), new(dns.Msg).SetQuestion(dns.Fqdn(name), kind), a.dnsAddr())
	return answer, err
}

// containers lists an application's containers, oldest first, or all if it is "".
func (a *agent) containers(application string) (list []api.Container, err error) {
	err = a.get("/v1/containers?application=" + application).decode(&list)
	return list, err
}

// awaitReady waits until an application has just so many live containers, all ready, and returns them.
func (a *agent) awaitReady(application string, count int) (ready []api.Container) {
	a.t.Helper()
	eventually(a.t, fmt.Sprintf("%d ready containers of %s", count, application), func() error {
		list, err := a.containers(application)
		ready = nil
		for _, c := range list {
			if c.Ready && !c.Draining {
				ready = append(ready, c)
			} else if !c.Ended() {
				return fmt.Errorf("one is not ready: %+v", c)
			}
		}
		return cmp.Or(err, equal(len(ready), count))
	})
	return ready
}
