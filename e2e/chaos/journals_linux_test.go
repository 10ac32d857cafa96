//go:build root

package chaos

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	. "github.com/muster-cluster/muster/e2e/harness"
)

// finding is what a checker made of a run.
type finding struct {
	// Checked counts the cases that could have been violations.
	Checked    int
	Violations []string
}

func (f *finding) expect(holds bool, format string, args ...any) {
	if f.Checked++; !holds {
		f.Violations = append(f.Violations, fmt.Sprintf(format, args...))
	}
}

// life is the journal of one process, which begins with its start.
type life []event

func readLives(dir string) (lives []life) {
	names, _ := filepath.Glob(dir + "/*.journal") // the pattern is sound
	for _, name := range names {
		var l life
		for line := range strings.Lines(ReadText(name)) {
			if e := (event{}); json.Unmarshal([]byte(line), &e) == nil { // the last may be half written
				l = append(l, e)
			}
		}
		if len(l) > 0 {
			lives = append(lives, l)
		}
	}
	return lives
}

// when returns the time of the first such event, or never.
func (l life) when(what string) instant {
	if i := slices.IndexFunc(l, func(e event) bool { return e.What == what }); i >= 0 {
		return l[i].At
	}
	return never
}

// knownUntil is the last time at which the process is known to have run.
func (l life) knownUntil() instant { return l[len(l)-1].At }

func lifeOf(lives []life, id string) life {
	if i := slices.IndexFunc(lives, func(l life) bool { return l[0].ID == id }); i >= 0 {
		return lives[i]
	}
	return nil
}

// checkRoom is promise 2. It looks at a node whenever a process starts there.
func checkRoom(lives []life, roomOf func(node string) room) (f finding) {
	for i, l := range lives {
		start, has := l[0], roomOf(l[0].Node)
		var (
			used             room
			beside, samePort []string
		)
		for j, other := range lives {
			if other[0].Node != start.Node || other[0].At > start.At || other.knownUntil() < start.At {
				continue
			}
			size := chaosSizes[other[0].Role]
			used, beside = room{used.MilliCPU + size.MilliCPU, used.MiB + size.MiB, used.Ports + size.Ports}, append(beside, other[0].ID)
			if i != j && other[0].Port == start.Port {
				samePort = append(samePort, other[0].ID)
			}
		}
		f.expect(used.MilliCPU <= has.MilliCPU && used.MiB <= has.MiB && used.Ports <= has.Ports,
			"at %s, %s has %+v and runs %v, which take %+v", start.At, start.Node, has, beside, used)
		f.expect(samePort == nil && l.when(eventPortTaken) == never, "%s was given port %s of %s, which was in use %v", start.ID, start.Port, start.Node, samePort)
		f.expect(lifeOf(lives, start.ID)[0] == start, "%s was started twice", start.ID)
	}
	return f
}

// checkHeld is promise 3, for the held containers that the cluster wanted gone. No process can
// record SIGKILL, so once all have ended, a journal that lacks its last line shows one.
func checkHeld(lives []life, allEnded bool) (f finding) {
	for _, l := range lives {
		id, held, signal := l[0].ID, l.when(eventHeld), l.when(eventSignal)
		if spared := held == never || signal >= l.when(eventLetGo); !spared || l.when(eventSpared) != never {
			f.expect(spared || signal == never, "%s was held from %s, and was signalled at %s before it had let go", id, held, signal)
		}
		if allEnded && l.when(eventExit) == never {
			f.expect(false, "%s was killed, some time after %s", id, l.knownUntil())
		}
	}
	return f
}

// checkMatches is promise 4: each server that a caller was given hosted that caller's match, and no other.
func checkMatches(lives []life, operations []operation) (f finding) {
	seen := map[string]bool{}
	for _, op := range operations {
		if op.Verb != verbRelease || seen[op.Given] { // by its release, the match has been played
			continue
		}
		seen[op.Given] = true
		id := strings.TrimPrefix(op.Object, "claim/")
		l := lifeOf(lives, id)
		var keys []string
		for _, e := range l {
			if e.What == eventHeld {
				keys = append(keys, e.Key)
			}
		}
		f.expect(slices.Equal(keys, []string{op.Given}), "%s was claimed with key %s, and has hosted the matches %v", id, op.Given, keys)
		f.expect(l.when(eventSignal) > op.Call, "%s was signalled at %s, and its claim stood until %s", id, l.when(eventSignal), op.Call)
	}
	return f
}

// checkCatalog is promise 5. A read took effect between its call and its return, and the container has the benefit of that doubt.
func checkCatalog(lives []life, sightings []sighting) (f finding) {
	first, last := map[string]instant{}, map[string]instant{}
	for _, s := range sightings {
		for _, id := range s.Passing {
			if at, seen := first[id]; !seen || s.Return < at {
				first[id] = s.Return
			}
			last[id] = max(last[id], s.Call)
		}
	}
	for id := range first {
		l := lifeOf(lives, id)
		f.expect(l.when(eventReady) < first[id], "%s was passing at %s, before it was ready", id, first[id])
		if signal := l.when(eventSignal); signal != never {
			f.expect(time.Duration(signal-last[id]) >= chaosShutdownDelay,
				"%s was passing at %s and signalled at %s, with a shutdown_delay of %s", id, last[id], signal, chaosShutdownDelay)
		}
	}
	return f
}

// checkJob is for a job that has been reported a success.
func checkJob(lives []life) (f finding) {
	for index := range chaosJobIndexes {
		f.expect(slices.ContainsFunc(lives, func(l life) bool { return l[0].Index == strconv.Itoa(index) && l.when(eventDone) != never }),
			"index %d of the job never ran to its end", index)
	}
	return f
}

func livesOf(lives []life, role string) []life {
	return slices.DeleteFunc(slices.Clone(lives), func(l life) bool { return l[0].Role != role })
}

// checkSteady is promise 7. An orphan, and a container that a restored snapshot does not know, are stopped in any case.
func checkSteady(lives []life, closing instant, dealt []string) (f finding) {
	excused := slices.Contains(dealt, "SIGKILL a keeper") || slices.Contains(dealt, "restore")
	steady := livesOf(lives, roleSteady)
	for _, l := range steady {
		signal := l.when(eventSignal)
		replaced := slices.ContainsFunc(steady, func(other life) bool { return other.when(eventReady) < signal && other.when(eventSignal) > signal })
		f.expect(signal > closing || replaced || excused || l.when(eventReady) > signal, "%s was signalled at %s, when no other was ready", l[0].ID, signal)
	}
	return f
}

// checkOneWriter is promise 9.
func checkOneWriter(lives []life) (f finding) {
	ledgers := livesOf(lives, roleLedger)
	slices.SortFunc(ledgers, func(a, b life) int { return cmp.Compare(a[0].At, b[0].At) })
	for i, l := range ledgers {
		f.expect(l[0].Node == ledgers[0][0].Node, "%s ran on %s, and its data is on %s", l[0].ID, l[0].Node, ledgers[0][0].Node)
		if i > 0 {
			f.expect(ledgers[i-1].when(eventExit) < l[0].At, "%s started at %s, before %s had ended", l[0].ID, l[0].At, ledgers[i-1][0].ID)
		}
	}
	return f
}

// checkVolumes is promise 9 for volumes: on whatever node, an index runs once at a time, and finds all that it has stored.
func checkVolumes(lives []life) (f finding, moves int) {
	vaults := livesOf(lives, roleVault)
	slices.SortFunc(vaults, func(a, b life) int { return cmp.Compare(a[0].At, b[0].At) })
	last, stored := map[string]life{}, map[string]int64{}
	for _, l := range vaults {
		id, index := l[0].ID, l[0].Index
		if before := last[index]; before != nil {
			f.expect(before.when(eventExit) < l[0].At, "%s started at %s, before %s had ended", id, l[0].At, before[0].ID)
			if before[0].Node != l[0].Node {
				moves++
			}
		}
		last[index] = l
		for _, e := range l {
			switch e.What {
			case eventFound:
				f.expect(e.Size == stored[index], "%s found %d bytes on %s, and %d were stored", id, e.Size, l[0].Node, stored[index])
			case eventStored:
				stored[index] = e.Size
			}
		}
	}
	return f, moves
}

// checkEvictions is promise 10: a container that passes its limit on disk is ended. That its
// chatter harms nobody shows in the other checkers, since the servers' disks would hold seconds of it.
func checkEvictions(lives []life, closing instant) (f finding) {
	const allowed = instant(time.Minute) // for its agent and then its keeper to have been paused
	for _, l := range livesOf(lives, roleGlutton) {
		if over, signal := l.when(eventOverdrawn), l.when(eventSignal); over != never && (signal < closing || closing != never && closing-over > allowed) {
			f.expect(signal-over < allowed, "%s passed its limit at %s, and was signalled at %s", l[0].ID, over, signal)
		}
	}
	return f
}
