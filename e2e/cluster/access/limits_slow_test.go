//go:build slow

package access

import (
	"cmp"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/miekg/dns"

	. "github.com/muster-cluster/muster/e2e/harness"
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
