//go:build slow

package access

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	. "github.com/muster-cluster/muster/e2e/harness"
	"github.com/muster-cluster/muster/rpc/musterv1"
)

func TestListenersOutliveWhatIsNotTheirProtocol(t *testing.T) {
	t.Parallel()
	a := StartDev(t, WithoutWork)
	at := func(port string) string { return net.JoinHostPort(a.Address, port) }
	var wires []rawConn
	for _, junk := range []string{"", "G", "\x00\xff\xff\xff\xff", strings.Repeat("\xff", 1<<17), strings.Repeat("\x91", 1<<17)} {
		for _, port := range []string{"8300", "8301", "8500", "8502", "8600"} {
			wires = append(wires, openWire(t, "tcp", at(port), junk))
		}
		for _, port := range []string{"8301", "8600"} {
			openWire(t, "udp", at(port), junk[:min(len(junk), 60_000)])
		}
	}
	for _, w := range wires {
		if w.RemoteAddr().String() != a.DNSAddr() { // where some of the junk is a query
			Must(t, w.hungUp())
		}
	}
	Must(t, a.Put("/v1/kv/still", "here").Err)
	for _, network := range []string{"udp", "tcp"} {
		answer, err := a.Dig(network, a.Name+".node.consul", dns.TypeA)
		Must(t, err)
		Must(t, Equal(len(answer.Answer), 1))
	}
}

func TestSDKPortsDropSlowSendersAndKeepWatches(t *testing.T) {
	t.Parallel()
	sdk := StartLocalSDK(t)
	var address string
	for _, entry := range sdk.Env {
		if port, ok := strings.CutPrefix(entry, "AGONES_SDK_HTTP_PORT="); ok {
			address = net.JoinHostPort("127.0.0.1", port)
		}
	}
	label := func(body string) Reply {
		return Fetch(t.Context(), http.MethodPut, "http://"+address+"/metadata/label", body, nil)
	}
	watch := openWire(t, "tcp", address, head("GET /watch/gameserver"))
	_, err := watch.replies.Peek(1)
	Must(t, cmp.Or(
		err,
		refusedWith(label(strings.Repeat(" ", 256<<10+1)), 400, "262144 bytes"),
		refusedWith(label(nested(`{"":`, "1", "}", 50_000)), 400, "unknown field"),
		refusedWith(Fetch(t.Context(), http.MethodPost, "http://"+address+"/health", nested(`{"":`, "1", "}", 50_000), nil), 400, "depth"),
		openWire(t, "tcp", address, head("PUT /metadata/label", "Content-Length: 10")).hungUp(),
		label(`{"key": "map", "value": "dust"}`).Err,
	))
	for line := ""; !strings.Contains(line, "dust"); {
		line, err = watch.replies.ReadString('\n')
		Must(t, err)
	}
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
