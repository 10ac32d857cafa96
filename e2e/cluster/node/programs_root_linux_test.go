//go:build root

package node

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/miekg/dns"

	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestAnApplicationsUIDHasAName(t *testing.T) {
	a := StartServers(t, 1, WithFlags("-work"))[0]
	a.Muster("apply", WriteWorkload(t, `
		job "db" {
			command = ["sh", "-c", "whoami; id -gn; echo $USER $LOGNAME; $(ls /usr/lib/postgresql/*/bin/initdb | tail -1) -D data --no-sync -A trust >&2"]
			memory  = "256MiB"
		}
		fleet "idle" { command = ["sleep", "600"] }`))
	Must(t, Equal(a.Muster("logs", "db"), "muster-db\nmuster-db\nmuster-db muster-db\n"))
	Must(t, Equal(a.Muster("exec", "idle", "--", "whoami"), "muster-idle\n"))
	Must(t, Equal(strings.Contains(ReadText("/etc/passwd"), "muster-db"), false))
}

func TestAUIDKeepsItsNameWhenTheMachineGetsAnotherUser(t *testing.T) {
	t.Parallel()
	// The agent has an /etc of its own, which the test may change.
	etc := OpenDir(t, Sandbox(t), "etc")
	for _, name := range []string{"passwd", "group"} {
		Must(t, os.WriteFile(filepath.Join(etc, name), []byte(ReadText("/etc/"+name)), 0o644))
	}
	a := StartServers(t, 1, WithFlags("-work"), func(a *Agent) {
		a.Exec.Prefix = []string{"unshare", "--mount", "sh", "-c", `mount --bind "$0" /etc && exec "$@"`, etc}
	})[0]
	a.Muster("apply", WriteWorkload(t, `fleet "old" {
		command = ["sh", "-c", "until grep -q newcomer /etc/passwd && grep -q muster-old /etc/passwd && grep -q muster-old /etc/group; do sleep 0.05; done; whoami; id -gn; exec sleep 600"]
	}`))
	a.AwaitReady("old", 1)
	for _, name := range []string{"group", "passwd"} { // as useradd does
		path := filepath.Join(etc, name)
		Must(t, cmp.Or(os.WriteFile(path+"+", []byte(ReadText(path)+"newcomer:x:4242:4242::/:\n"), 0o644), os.Rename(path+"+", path)))
	}
	Eventually(t, "its name", func() error { return Contains(a.Muster("logs", "old"), "muster-old\nmuster-old\n") })
	Must(t, Equal(strings.Contains(ReadText(fmt.Sprintf("/proc/%d/root/etc/passwd", a.PID)), "muster-old"), false))
}

func TestOutputCanBeReopenedAfterDroppingPrivileges(t *testing.T) {
	r := StartDev(t).Try("run", "--", "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "sh", "-c", "echo said > /dev/stdout")
	Must(t, Equal(r.Stdout+r.Stderr, "said\n"))
}

func TestAClusterOnIPv6(t *testing.T) {
	var agents []*Agent
	for i := range 3 {
		address := fmt.Sprintf("fd00:17::%d", i+1)
		Invocation{Binary: "ip"}.OK(t, "address", "add", address+"/128", "dev", "lo", "nodad")
		t.Cleanup(func() { Invocation{Binary: "ip"}.OK(t, "address", "del", address+"/128", "dev", "lo") })
		if i == 0 {
			agents = StartServers(t, 1, WithAddress(address), WithFlags("-insecure", "-work"))
		} else {
			agents = append(agents, StartClient(t, agents[:1], WithAddress(address), WithFlags("-insecure", "-work")))
		}
	}
	agents[1].Muster("apply", WriteWorkload(t, `fleet "web" {
		command    = [%q, "demo", "web", "$(MUSTER_HOSTPORT_HTTP)"]
		every_node = true
		port "http" {}
		check "up" { http = "/" }
	}`, MusterBinary))
	for _, c := range agents[2].AwaitReady("web", 3) {
		Must(t, Fetch(t.Context(), http.MethodGet, "http://"+net.JoinHostPort(c.Address, fmt.Sprint(c.Ports["http"])), "", nil).Err)
	}
	answer, err := agents[2].Dig("udp", "web.service.consul.", dns.TypeAAAA)
	Must(t, err)
	Must(t, Equal(len(answer.Answer), 3))
}
