//go:build root

package e2e

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/miekg/dns"
)

func TestAnApplicationsUIDHasAName(t *testing.T) {
	a := startServers(t, 1, withFlags("-work"))[0]
	a.muster("apply", writeWorkload(t, `
		job "db" {
			command = ["sh", "-c", "whoami; id -gn; echo $USER $LOGNAME; $(ls /usr/lib/postgresql/*/bin/initdb | tail -1) -D data --no-sync -A trust >&2"]
			memory  = "256MiB"
		}
		fleet "idle" { command = ["sleep", "600"] }`))
	must(t, equal(a.muster("logs", "db"), "muster-db\nmuster-db\nmuster-db muster-db\n"))
	must(t, equal(a.muster("exec", "idle", "--", "whoami"), "muster-idle\n"))
	must(t, equal(strings.Contains(readText("/etc/passwd"), "muster-db"), false))
}

func TestOutputCanBeReopenedAfterDroppingPrivileges(t *testing.T) {
	r := startDev(t).try("run", "--", "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "sh", "-c", "echo said > /dev/stdout")
	must(t, equal(r.Stdout+r.Stderr, "said\n"))
}

func TestAClusterOnIPv6(t *testing.T) {
	var agents []*agent
	for i := range 3 {
		address := fmt.Sprintf("fd00:17::%d", i+1)
		invocation{Binary: "ip"}.ok(t, "address", "add", address+"/128", "dev", "lo", "nodad")
		t.Cleanup(func() { invocation{Binary: "ip"}.ok(t, "address", "del", address+"/128", "dev", "lo") })
		if i == 0 {
			agents = startServers(t, 1, withAddress(address), withFlags("-insecure", "-work"))
		} else {
			agents = append(agents, startClient(t, agents[:1], withAddress(address), withFlags("-insecure", "-work")))
		}
	}
	agents[1].muster("apply", writeWorkload(t, `fleet "web" {
		command    = [%q, "demo", "web", "$(MUSTER_HOSTPORT_HTTP)"]
		every_node = true
		port "http" {}
		check "up" { http = "/" }
	}`, musterBinary))
	for _, c := range agents[2].awaitReady("web", 3) {
		must(t, fetch(t.Context(), http.MethodGet, "http://"+net.JoinHostPort(c.Address, fmt.Sprint(c.Ports["http"])), "", nil).Err)
	}
	answer, err := agents[2].dig("udp", "web.service.consul.", dns.TypeAAAA)
	must(t, err)
	must(t, equal(len(answer.Answer), 3))
}
