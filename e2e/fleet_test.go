package e2e

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/muster-cluster/muster/api"
)

func TestFleetOutlivesTheLeaderAndItsAgent(t *testing.T) {
	t.Parallel()
	servers := startServers(t, 3, withoutWork)
	client := startClient(t, servers)
	example, err := os.ReadFile(moduleRoot + "/examples/web.hcl")
	must(t, err)
	file := writeFile(t, "web.hcl", strings.Replace(string(example), `["muster"`, "["+strconv.Quote(musterBinary), 1))

	must(t, contains(client.muster("apply", file), "fleet web: created"))
	addresses, err := client.passing("web")
	must(t, cmp.Or(err, equal(len(addresses), 3)))
	first := client.awaitReady("web", 3)
	expectServing(t, addresses, first)
	for _, network := range []string{"udp", "tcp"} {
		// DNS may be answered by a follower that is a moment behind.
		eventually(t, "SRV records", func() error { return equal(resolveSRV(t, client, network, "web.service.consul"), addresses) })
	}

	leaderOf(t, servers...).kill()
	client.muster("scale", "web", "5")
	all := client.awaitReady("web", 5)
	must(t, equal(processesOf(all[:3]), processesOf(first)))
	addresses = client.awaitPassing("web", 5)

	client.kill()
	expectServing(t, addresses, all)
	client.start()
	// Only an agent that has found its containers again can start a sixth, or read their logs.
	client.muster("scale", "web", "6")
	more := client.awaitReady("web", 6)
	must(t, equal(processesOf(more[:5]), processesOf(all)))
	expectServing(t, client.awaitPassing("web", 6), more)
	must(t, contains(client.muster("logs", first[0].ID), "listening on"))
}

// expectServing checks that each container answers at one of the addresses.
func expectServing(t *testing.T, addresses []string, containers []api.Container) {
	t.Helper()
	var answers []string
	for _, address := range addresses {
		r := fetch(t.Context(), http.MethodGet, "http://"+address, "", nil)
		must(t, r.Err)
		answers = append(answers, r.Body)
	}
	for _, c := range containers {
		must(t, contains(strings.Join(answers, "\n"), c.ID))
	}
}

func processesOf(containers []api.Container) map[string]int {
	pids := map[string]int{}
	for _, c := range containers {
		pids[c.ID] = c.Process.PID
	}
	return pids
}

// resolveSRV follows a name's SRV records to addresses, as a client would.
func resolveSRV(t *testing.T, a *agent, network, name string) (addresses []string) {
	t.Helper()
	services, err := a.dig(network, name, dns.TypeSRV)
	must(t, err)
	for _, record := range services.Answer {
		srv := record.(*dns.SRV)
		hosts, err := a.dig(network, srv.Target, dns.TypeA)
		must(t, err)
		must(t, equal(len(hosts.Answer), 1))
		addresses = append(addresses, net.JoinHostPort(hosts.Answer[0].(*dns.A).A.String(), strconv.Itoa(int(srv.Port))))
	}
	slices.Sort(addresses)
	return addresses
}

func TestFleetReplacesWhatDies(t *testing.T) {
	t.Parallel()
	dev := startDev(t)
	dev.muster("apply", writeWorkload(t, `fleet "web" {
  count   = 2
  command = %s
  port "http" {}
  check "open" { tcp = true }
}`, webStandIn.hcl()))
	before := dev.awaitReady("web", 2)

	victim, err := os.FindProcess(before[0].Process.PID)
	must(t, err)
	must(t, victim.Kill())
	eventually(t, "the death to be recorded", func() error {
		list, err := dev.containers("web")
		if err != nil {
			return err
		}
		return equal(list[0].Phase, api.PhaseFailed)
	})
	after := dev.awaitReady("web", 2)
	must(t, equal(processesOf(after[:1]), processesOf(before[1:])))
	expectServing(t, dev.awaitPassing("web", 2), after)
}

var crashingStandIn = declareStandIn("crashing", func([]string) error { return errors.New("no database") })

func TestCrashingFleetBacksOff(t *testing.T) {
	t.Parallel()
	dev := startDev(t)
	file := writeWorkload(t, `fleet "broken" {
  command = %s
  port "http" {}
  check "up" { http = "/" }
}`, crashingStandIn.hcl())
	must(t, contains(dev.refuses("apply", file), "fleet broken", "muster logs broken"))
	must(t, contains(dev.try("logs", "broken").Stderr, "no database"))

	client := dev.api()
	var (
		pause   time.Duration
		crashes int
	)
	eventually(t, "a pause of a second", func() error {
		app, _, err := client.Application(t.Context(), "broken", api.Query{})
		if err != nil {
			return err
		}
		var text string
		if _, err := fmt.Sscanf(app.Waiting, "backing off for %s after %d crashes", &text, &crashes); err != nil {
			return fmt.Errorf("it waits for %q", app.Waiting)
		}
		if pause, err = time.ParseDuration(text); pause < time.Second {
			return cmp.Or(err, errors.New(app.Waiting))
		}
		return nil
	})
	eventually(t, "the next try", func() error {
		list, err := dev.containers("broken")
		if err != nil || len(list) <= crashes {
			return cmp.Or(err, fmt.Errorf("there have been %d", len(list)))
		}
		if gap := list[crashes].CreatedAt.Sub(list[crashes-1].EndedAt); gap < pause {
			t.Errorf("the try after crash %d came within %s, and not after %s", crashes, gap, pause)
		}
		return nil
	})
}

func TestUnreadyContainerStaysOutOfDiscovery(t *testing.T) {
	t.Parallel()
	dev := startDev(t)
	dev.muster("apply", "-detach", writeWorkload(t, `fleet "deaf" {
  command = %s
  port "http" {}
  check "up" { http = "/" }
}`, idleStandIn.hcl()))
	eventually(t, "the reason", func() error { return contains(dev.muster("status", "deaf"), "not ready: up", "refused") })
	addresses, err := dev.passing("deaf")
	must(t, cmp.Or(err, equal(addresses, nil)))
	must(t, equal(resolveSRV(t, dev, "udp", "deaf.service.consul"), nil))
}
