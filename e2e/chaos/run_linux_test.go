//go:build root

package chaos

import (
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

// The checkers.
const (
	checkerKV       = "keys are linearizable"
	checkerLocks    = "locks are linearizable"
	checkerServices = "registrations are linearizable"
	checkerClaims   = "claims are linearizable"
	checkerGlances  = "default and stale reads were once true"
	checkerRoom     = "no room is granted twice"
	checkerHeld     = "no held container is signalled"
	checkerMatches  = "a claimed server hosts one whole match"
	checkerCatalog  = "the catalog follows readiness"
	checkerJob      = "each index of a job runs"
	checkerSteady   = "silence stops no container that is needed"
	checkerWriter   = "a directory has one writer"
	checkerVolumes  = "a volume has one writer, and all its data"
	checkerGluttons = "a workload's faults stay its own"
	checkerStates   = "the servers' states are equal"
)

// chaosRun is one cluster's ordeal. What it has got to can be read even if the test ends early.
type chaosRun struct {
	*testbed
	history          history
	nemesis          nemesis
	journals         string
	lives            []life
	findings         map[string]finding
	preempted, moves int
}

// run puts a new cluster through so many faults under traffic, lets it recover, ends all work and checks what was recorded.
func (r *chaosRun) run(t testing.TB, seed uint64, faultCount int, options ...Option) {
	random := func(stream uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, stream)) }
	keepEvidence(t, seed, &r.history)
	r.testbed = startTestbed(t, options...)
	r.journals = OpenDir(t, r.allowed, "journals")
	Must(t, os.Chmod(r.journals, 0o777))
	r.nemesis.testbed, r.nemesis.random, r.nemesis.history = r.testbed, random(1), &r.history
	via := r.clients()[0]
	released, newer := chaosWorkload(t, r.allowed, r.journals, random(2))
	via.Muster("apply", "-detach", released)
	stopTraffic := startTraffic(r.testbed, &r.history, random(3))
	Eventually(t, "the traffic to begin", func() error { return r.servedSince(0) })

	r.nemesis.upgradeServers()
	Eventually(t, "the cluster to take the newest settings", func() error {
		if applied := via.Try("apply", "-detach", newer); applied.Code != 0 {
			return errors.New(applied.String())
		}
		return nil
	})
	r.nemesis.run(faultCount)
	healed := monotonic()
	Eventually(t, "the cluster to recover", r.whole)
	Eventually(t, "the traffic to go on", func() error { return r.servedSince(healed) })
	Eventually(t, "a held container to be wanted gone", func() error { return Equal(checkHeld(readLives(r.journals), false).Checked > 0, true) })
	Eventually(t, "a glutton to be evicted", func() error { return Equal(checkEvictions(readLives(r.journals), never).Checked > 0, true) })
	Eventually(t, "the containers that have turned unready to stop passing", r.unreadyAreFailing)
	Eventually(t, "a volume to have moved", func() error {
		_, moves := checkVolumes(readLives(r.journals))
		return Equal(moves > 0, true)
	})
	stopTraffic()
	closing := monotonic()
	r.endWork(via)
	r.preempted = strings.Count(via.askWithin(WaitLimit, "GET", "/v1/containers", "").Body, `"Phase":"preempted"`)

	operations, sightings := r.history.soFar()
	r.lives = readLives(r.journals)
	r.findings = map[string]finding{
		checkerStates:   r.compareStates(),
		checkerKV:       checkLinearizable(operations, "kv", modelOf(register.step), Sandbox(t)),
		checkerLocks:    checkLinearizable(operations, "lock", modelOf(register.stepLock), Sandbox(t)),
		checkerServices: checkLinearizable(operations, "catalog", modelOf(register.step), Sandbox(t)),
		checkerClaims:   checkLinearizable(operations, "claim", modelOf(tenancy.step), Sandbox(t)),
		checkerGlances:  checkGlances(operations),
		checkerRoom:     checkRoom(r.lives, func(node string) room { return r.named(node).room }),
		checkerHeld:     checkHeld(r.lives, true),
		checkerMatches:  checkMatches(r.lives, operations),
		checkerCatalog:  checkCatalog(r.lives, sightings),
		checkerJob:      checkJob(r.lives),
		checkerSteady:   checkSteady(r.lives, closing, r.nemesis.dealt),
		checkerWriter:   checkOneWriter(r.lives),
		checkerGluttons: checkEvictions(r.lives, closing),
	}
	r.findings[checkerVolumes], r.moves = checkVolumes(r.lives)
	for checker, f := range r.findings {
		if f.Checked == 0 {
			t.Errorf("%s: the checker saw nothing", checker)
		}
	}
}

// servedSince is a check that each kind of call has been made and has succeeded since then, and that each key has been read.
func (r *chaosRun) servedSince(then instant) error {
	operations, sightings := r.history.soFar()
	served := map[string]bool{}
	for _, op := range operations {
		if op.Call > then && op.known() && !op.Refused {
			served[op.kind()+" "+string(op.Verb)], served[op.Object+" "+string(op.Verb)] = true, true
		}
	}
	served["sighting"] = slices.ContainsFunc(sightings, func(s sighting) bool { return s.Call > then && len(s.Passing) > 0 })
	wanted := []string{"kv put", "kv cas", "kv glance", "lock acquire", "lock unlock", "catalog put", "catalog get", "claim claim", "sighting"}
	for _, key := range chaosKeys {
		wanted = append(wanted, key+" get")
	}
	return Equal(slices.DeleteFunc(wanted, func(call string) bool { return served[call] }), []string{})
}

// unreadyAreFailing is a check of promise 5, for a cluster that has recovered.
func (r *chaosRun) unreadyAreFailing() error {
	unready := slices.DeleteFunc(readLives(r.journals), func(l life) bool { return l.when(eventUnready) == never })
	passing, err := r.clients()[0].passingContainers(WaitLimit)
	passing = slices.DeleteFunc(passing, func(id string) bool { return lifeOf(unready, id) == nil })
	return cmp.Or(err, Equal(len(unready) > 0, true), Equal(len(passing), 0))
}

// endWork uses no force, so the promises hold to the last.
func (r *chaosRun) endWork(via *machine) {
	t := r.t
	Must(t, os.WriteFile(filepath.Join(r.journals, closingFile), nil, 0o644))
	for _, fleet := range chaosFleets {
		Eventually(t, fleet+" to stop", func() error { return via.askWithin(WaitLimit, "PUT", "/v1/application/"+fleet+"/stop", "").Err })
	}
	for _, m := range r.clients() { // a restore may have brought a drain back
		Eventually(t, m.Name+" to take work", func() error { return via.askWithin(WaitLimit, "DELETE", "/v1/worker/"+m.Name+"/drain", "").Err })
	}
	Eventually(t, "all containers to end", func() error {
		r.supervise()
		var containers []struct {
			api.Container
			Claim struct{ ID string }
		}
		err := via.askWithin(WaitLimit, "GET", "/v1/containers?consistent", "").Decode(&containers)
		for _, c := range containers {
			if c.Ended() {
				continue
			}
			err = fmt.Errorf("one has not: %+v", c)
			if c.Claim.ID != "" {
				via.askWithin(WaitLimit, "DELETE", "/v1/claim/"+c.Claim.ID, "")
			}
		}
		return cmp.Or(err, via.jobHasSucceeded())
	})
	Eventually(t, "the catalog to empty", func() error {
		passing, err := via.passingContainers(WaitLimit)
		return cmp.Or(err, Equal(passing, nil))
	})
	Eventually(t, "only keepers to be left", func() error {
		for _, m := range r.clients() {
			if left := ProcessesIn(m.DataDir + "/work/containers"); len(left) > 0 {
				return fmt.Errorf("%s still has the processes %v", m.Name, left)
			}
		}
		return nil
	})
}

// compareStates waits until the last states that the servers have saved are of one index.
func (r *chaosRun) compareStates() (f finding) {
	servers := r.servers()
	states := make([]string, len(servers))
	Eventually(r.t, "the servers to reach one index", func() error {
		var indexes []string
		for i, m := range servers {
			saved, _ := filepath.Glob(filepath.Join(r.states, m.Name+"-*.snap")) // the pattern is sound
			if len(saved) == 0 {
				return fmt.Errorf("%s has saved no state", m.Name)
			}
			last := slices.Max(saved)
			packed, err := gzip.NewReader(strings.NewReader(ReadText(last)))
			if err != nil {
				return err
			}
			state, err := io.ReadAll(packed)
			if err != nil {
				return err
			}
			states[i], indexes = string(state), append(indexes, last[strings.LastIndexByte(last, '-'):])
		}
		return Equal(indexes, slices.Repeat(indexes[:1], len(servers)))
	})
	for i, m := range servers[1:] {
		f.expect(states[i+1] == states[0], "%s and %s have different states at one index", servers[0].Name, m.Name)
	}
	return f
}

// keepEvidence must come before any other use of the sandbox. That is checked for crashes as it is removed,
// so its files are copied before, and the copy goes after unless the test has failed.
func keepEvidence(t testing.TB, seed uint64, h *history) {
	kept, err := os.MkdirTemp("", fmt.Sprintf("muster-chaos-%d-", seed))
	Must(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("seed %d has failed; its logs, history and journals are in %s", seed, kept)
		} else {
			os.RemoveAll(kept)
		}
	})
	dir := Sandbox(t)
	t.Cleanup(func() {
		operations, sightings := h.soFar()
		err := cmp.Or(writeLines(dir+"/operations.jsonl", operations), writeLines(dir+"/sightings.jsonl", sightings), os.CopyFS(kept, os.DirFS(dir)))
		if err != nil {
			t.Logf("not all could be kept: %v", err)
		}
	})
}

func writeLines[T any](path string, items []T) error {
	var lines strings.Builder
	for _, item := range items {
		if err := json.NewEncoder(&lines).Encode(item); err != nil {
			return err
		}
	}
	return os.WriteFile(path, []byte(lines.String()), 0o644)
}
