package simulation

import (
	"bytes"
	"fmt"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// disturbances is how many things befall one history.
const disturbances = 24

// found makes a small cluster.
func (w *world) found() {
	cluster := &structs.Cluster{ID: "simulated", Format: fsm.FormatVersion}
	if w.flaw == keepsFirstFormat {
		cluster.Format = structs.Format1
	}
	w.apply(encode(w, fsm.Establish, fsm.Header{}, cluster))
	for i := range 1 + w.IntN(3) {
		n := &node{world: w, name: fmt.Sprint("n", i), offer: structs.Fingerprint{
			Address:  "127.0.0.1",
			Capacity: structs.Resources{CPU: structs.MilliCPU(3+w.IntN(4)) * structs.Core, Memory: 4096 * structs.MiB},
			// So few ports are soon given out again.
			PortRange: structs.PortRange{First: 9000, Last: 9004},
			Allows:    structs.Allowance{Paths: structs.Roots{dataPath}},
		}}
		n.addDevices(w.IntN(4))
		w.nodes = append(w.nodes, n)
		w.apply(encode(w, fsm.RecordMembers, fsm.Header{}, n.as(structs.MemberAlive)))
		n.startAgent()
	}
	w.elect()
}

// giveWork applies about as much as the cluster has room for.
func (w *world) giveWork() {
	names := append([]string{"bake", "crunch", "train"}, fleets...)
	for _, i := range w.Perm(len(names))[:2+w.IntN(2)] {
		spec := w.someSpec(names[i])
		w.addBatchSettings(&spec)
		w.specs, w.kinds[spec.Name] = append(w.specs, spec), spec.Kind
		w.say("person", "writes %s", describeSpec(spec))
	}
	w.submit("applies them all", w.someQueues(), w.specs...)
}

func (n *node) as(status structs.MemberStatus) *[]structs.Member {
	return &[]structs.Member{{Name: n.name, Address: "127.0.0.1", Status: status}}
}

// storm has only some kinds of disturbance, so that each of those comes often. They come in bursts, so that they cross.
func (w *world) storm() {
	var kinds []func()
	for _, kind := range []func(){
		w.revise, w.revise, w.scale, w.steer, w.stop, w.drain, w.claim, w.claim, w.requeue, w.stir, w.stir,
		w.failOver, w.cut, w.blockServerPort, w.restartAgent, w.breakMachine, w.removeNode, w.restore,
	} {
		if w.oneIn(2) {
			kinds = append(kinds, kind)
		}
	}
	kinds = append(kinds, w.stir)
	w.stormy, w.lag = true, pick(w, 3, 10, 30)
	at := w.now.Add(w.upTo(5 * second))
	for range disturbances {
		at = at.Add(w.upTo(pick(w, 20*ms, 500*ms, 3*second, 10*second)))
		w.at(at, pick(w, kinds...))
	}
	w.at(at.Add(10*second), func() {
		w.say("storm", "ends")
		w.stormy = false
	})
}

func (w *world) requeue() { w.submit("changes the queues", w.someQueues()) }

func (w *world) stir() {
	if running := pick(w, w.nodes...).running(); len(running) > 0 {
		pick(w, running...).act()
	}
}

// outage returns a time that may pass any of the leader's deadlines.
func (w *world) outage() structs.Duration { return w.upTo(pick(w, second, 10*second, 60*second)) }

func (w *world) failOver() { w.depose(w.outage()) }

// cut keeps one node from everything, so gossip sees it fail.
func (w *world) cut() {
	n, d := pick(w, w.nodes...), w.outage()
	n.cutOff(d)
	w.after(w.upTo(d), func() {
		if w.fsm.State().Member(n.name) != nil {
			order(w, "hears that "+n.name+" has failed", fsm.RecordMembers, *n.as(structs.MemberFailed), func() {
				w.failedAt[n.name] = w.now
				w.after(w.upTo(d), n.rejoin)
			})
		}
	})
}

// blockServerPort keeps most nodes from the leader, while gossip and their containers are fine.
func (w *world) blockServerPort() {
	d := w.upTo(pick(w, 30*second, 2*structs.Minute, 2*structs.MaxOutage))
	for _, n := range w.nodes {
		if !w.oneIn(4) {
			n.cutOff(d + w.upTo(second))
		}
	}
}

func (n *node) cutOff(d structs.Duration) {
	n.say(n.name, "is cut off for %s", d)
	n.cuts++
	n.hangUp()
	n.after(d, func() {
		n.cuts--
		n.retry()
	})
}

func (w *world) restartAgent() {
	n := pick(w, w.nodes...)
	n.killAgent()
	w.after(w.outage(), n.startAgent)
}

func (w *world) breakMachine() {
	if n := pick(w, w.nodes...); w.oneIn(2) {
		n.replaceKeeper()
	} else {
		n.reboot()
		w.after(w.outage(), n.startAgent)
	}
}

// removeNode has a person give up on a node that is only cut off, and so comes back with its containers.
func (w *world) removeNode() {
	n, d := pick(w, w.nodes...), w.outage()
	n.cutOff(d)
	w.after(w.upTo(d), func() {
		order(w, "removes "+n.name, fsm.RecordMembers, *n.as(structs.MemberGone), func() {
			w.removed[n.name], w.failedAt[n.name] = true, w.now
			delete(w.deadlines, n.name)
			w.after(w.upTo(d), n.rejoin)
		})
	})
}

func (n *node) rejoin() {
	write(n.world, fsm.RecordMembers, n.as(structs.MemberAlive), func(_ structs.None, err error) {
		if err != nil {
			n.after(5*second, n.rejoin)
		}
	})
}

// restore saves the state one time, and restores it the next.
func (w *world) restore() {
	if w.backup == nil {
		w.say("person", "saves a snapshot")
		w.backup = w.fsm.State()
		return
	}
	var file bytes.Buffer
	w.must(w.backup.WriteBackup(&file))
	name := w.name("upload")
	w.backup = nil
	order(w, "uploads the snapshot", fsm.Upload, wire.BackupPiece{Upload: name, Data: file.Bytes()}, func() {
		order(w, "restores it", fsm.Restore, wire.Restoring{Upload: name}, func() { w.restored = true })
	})
}
