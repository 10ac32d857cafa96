//go:build soak

package chaos

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/miekg/dns"
	"golang.org/x/sync/errgroup"

	"github.com/muster-cluster/muster/agent/node/keeper/keepertest"
	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

// A round takes a second, or longer on a slow machine. The first rounds fill all that is kept up to a bound.
const (
	churnRounds  = 600
	churnFilling = 240
	measureEvery = 10
)

// churnSlack is by how much each measure's peak may pass the last, beyond a tenth.
var churnSlack = map[string]float64{"heap KiB": 512, "resident KiB": 4096, "goroutines": 10, "descriptors": 6, "disk KiB": 512, "rows": 100}

func TestTenMinutesOfChurnEndAtASteadySize(t *testing.T) {
	t.Parallel()
	// At this pace the default log would take half an hour to reach its bound.
	servers := StartServers(t, 3, WithoutWork, WithFlags("-raft-snapshot-threshold=1024", "-raft-trailing-logs=1024", "-raft-snapshot-interval=2s"))
	node := StartClient(t, servers, WithName("client"))
	node.Muster("apply", WebFleet(t, WebStandIn, "1", "count = 2"))
	node.Muster("apply", WitnessFleet(t, "arena", 2))
	c := churn{node, node.API()}

	var peaks [2]map[string]float64
	// Rows pile up between the leader's reapings, so their peak depends on when those fall. What a reaping leaves does not.
	var fewestRows [2]float64
	for round := range churnRounds {
		next := time.After(time.Second)
		var steps errgroup.Group
		for _, step := range []func(int) error{c.keys, c.sessions, c.services, c.jobs, c.fleets, c.watches} {
			steps.Go(func() error { return step(round) })
		}
		Must(t, steps.Wait())
		<-next
		if round < churnFilling {
			continue
		}
		half := 2 * (round - churnFilling) / (churnRounds - churnFilling)
		rows := sumOf(servers[0].Get("/v1/agent/metrics?format=prometheus").Body, "muster_state_rows{")
		if fewestRows[half] = min(cmp.Or(fewestRows[half], rows), rows); round%measureEvery != 0 {
			continue
		}
		sizes := measure(t, append(servers, node))
		for name, peak := range peaks[half] {
			sizes[name] = max(sizes[name], peak)
		}
		peaks[half] = sizes
	}
	peaks[0]["after reaping: rows"], peaks[1]["after reaping: rows"] = fewestRows[0], fewestRows[1]
	for _, name := range slices.Sorted(maps.Keys(peaks[1])) {
		_, unit, _ := strings.Cut(name, ": ")
		earlier, later := peaks[0][name], peaks[1][name]
		if t.Logf("%-40s %8.0f %8.0f", name, earlier, later); later == 0 || later > 1.1*earlier+churnSlack[unit] {
			t.Errorf("%s peaked at %.0f, and then at %.0f", name, earlier, later)
		}
	}
}

// churn makes things and removes them, under names that it never uses again. Each request has a new connection.
type churn struct {
	*Agent
	client *api.Client
}

func (c churn) keys(round int) error {
	var sets []string
	for n := range 40 {
		sets = append(sets, fmt.Sprintf(`{"KV": {"Verb": "set", "Key": "churn/%d/%d", "Value": "Y2h1cm4="}}`, round, n))
	}
	return errors.Join(c.Put("/v1/txn", "["+strings.Join(sets, ",")+"]").Err, c.Request("DELETE", "/v1/kv/churn/?recurse", "").Err)
}

// sessions leaves every other one to expire.
func (c churn) sessions(round int) error {
	var session struct{ ID string }
	err := c.Put("/v1/session/create", `{"TTL": "10s", "Behavior": "delete"}`).Decode(&session)
	if err = cmp.Or(err, c.Put(fmt.Sprintf("/v1/kv/lock/%d?acquire=%s", round, session.ID), "").Err); err == nil && round%2 == 0 {
		err = c.Put("/v1/session/destroy/"+session.ID, "").Err
	}
	return err
}

func (c churn) services(round int) error {
	name := fmt.Sprint("s", round)
	err := errors.Join(
		c.Put("/v1/catalog/register", fmt.Sprintf(`{"Node": %q, "Address": "127.0.0.1", "Service": {"Service": %[1]q}}`, name)).Err,
		c.Put("/v1/catalog/deregister", fmt.Sprintf(`{"Node": %q}`, name)).Err,
		c.Put("/v1/agent/service/register", fmt.Sprintf(`{"Name": "own-%d", "Check": {"TTL": "1m"}}`, round)).Err,
	)
	if round > 0 {
		err = errors.Join(err, c.Put(fmt.Sprint("/v1/agent/service/deregister/own-", round-1), "").Err)
	}
	_, unresolved := c.Dig([]string{"udp", "tcp"}[round%2], "web.service.consul", dns.TypeSRV)
	return errors.Join(err, unresolved)
}

// jobs leaves behind what `muster run` does.
func (c churn) jobs(round int) error {
	const form = `{"Kind": "job", "Name": "run-%d-%s", "Transient": true, "Template": {"Command": ["echo", "churn"]}}`
	return c.Put("/v1/applications", fmt.Sprintf(`{"Specs": [`+form+`,`+form+`]}`, round, "a", round, "b")).Err
}

func (c churn) fleets(round int) error {
	if round%10 == 0 {
		return c.Put("/v1/application/web/restart", "").Err
	} else if round%4 != 1 {
		return nil
	}
	claim, err := c.client.Claim(c.T.Context(), "arena", api.ClaimRequest{Key: strconv.Itoa(round), Wait: api.Duration(WaitLimit)})
	if err == nil {
		_, err = c.client.Release(c.T.Context(), claim.ClaimID)
	}
	return err
}

// watches has one blocked read woken, one run out, and one abandoned.
func (c churn) watches(round int) error {
	err := c.Put("/v1/kv/watched", strconv.Itoa(round)).Err
	path := fmt.Sprint("/v1/kv/watched?index=", c.Get("/v1/kv/watched").Index())
	woken := make(chan Reply)
	go func() { woken <- c.Get(path) }()
	if conn, err := net.Dial("tcp", c.HTTPAddr()); err == nil {
		defer conn.Close()
		fmt.Fprintf(conn, "GET /v1/kv/never?index=%d HTTP/1.1\r\nHost: %s\r\n\r\n", math.MaxInt32, c.HTTPAddr())
	}
	return errors.Join(err, c.Get(path+"&wait=100ms").Err, c.Put("/v1/kv/watched", "").Err, (<-woken).Err)
}

// measure sizes up the agents, and the keeper of any that has one.
func measure(t *testing.T, agents []*Agent) map[string]float64 {
	sizes := map[string]float64{}
	ofProcess := func(name string, pid int) {
		descriptors, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
		Must(t, err)
		sizes[name+": descriptors"] = float64(len(descriptors))
		sizes[name+": resident KiB"] = sumOf(ReadText(fmt.Sprintf("/proc/%d/status", pid)), "RssAnon:")
	}
	for _, a := range agents {
		Must(t, a.Get("/debug/pprof/heap?gc=1").Err)
		metrics := a.Get("/v1/agent/metrics?format=prometheus").Body
		sizes[a.Name+": heap KiB"] = sumOf(metrics, "go_memstats_heap_alloc_bytes ") / 1024
		sizes[a.Name+": goroutines"] = sumOf(metrics, "go_goroutines ")
		sizes[a.Name+": disk KiB"] = diskUse(a.DataDir) / 1024
		ofProcess(a.Name, a.PID)
		if pid := keepertest.PID(a.DataDir + "/work"); pid != 0 {
			ofProcess("keeper", pid)
		}
	}
	return sizes
}

// sumOf adds up the numbers on the lines that have a prefix.
func sumOf(text, prefix string) (sum float64) {
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, prefix) {
			for word := range strings.FieldsSeq(line) {
				number, _ := strconv.ParseFloat(word, 64) // any other word counts for 0
				sum += number
			}
		}
	}
	return sum
}

func diskUse(dir string) (bytes float64) {
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error { // files come and go
		if stat := (syscall.Stat_t{}); syscall.Lstat(path, &stat) == nil {
			bytes += float64(stat.Blocks * 512)
		}
		return nil
	})
	return bytes
}
