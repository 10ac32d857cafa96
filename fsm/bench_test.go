package fsm

import (
	"fmt"
	"testing"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// seesAll is the authorizer of an administrator.
type seesAll struct{}

func (seesAll) SeesNode(string) bool         { return true }
func (seesAll) SeesService(string) bool      { return true }
func (seesAll) SeesQueue(string) bool        { return true }
func (seesAll) SeesContainersOf(string) bool { return true }
func (seesAll) SeesKeysUnder(string) bool    { return true }
func (seesAll) SeesRoom() bool               { return true }

// largeCluster has 1,000 nodes, and a capped queue with 2,000 jobs and a fleet of 20,000 ready containers.
func largeCluster() *tx {
	tx := &tx{State: newState()}
	tx.index = 1
	clusters.put(tx, &structs.Cluster{Format: FormatVersion})
	queues.put(tx, &structs.Queue{QueueSpec: structs.QueueSpec{Name: "q", MaxApplications: 10_000}})
	for i := range 1000 {
		name := fmt.Sprint("node-", i)
		nodes.put(tx, &structs.Node{Node: name})
		workers.put(tx, &structs.Worker{Node: name, Fingerprint: structs.Fingerprint{Capacity: structs.Resources{CPU: structs.Core, Memory: structs.MiB}}})
	}
	for i := range 2000 {
		applications.put(tx, &structs.Application{Name: fmt.Sprint("job-", i), Kind: structs.Job, Queue: "q"})
	}
	applications.put(tx, &structs.Application{
		Name: "web", Kind: structs.Fleet, Queue: "q", Count: 20_000, Revision: 2,
		Update: structs.Update{Strategy: structs.InPlace}, Rollout: &structs.Rollout{},
	})
	for i := range 20_000 {
		c := &structs.Container{Process: structs.Process{PID: 1, StartedAt: 1}}
		c.ID, c.Application, c.Node, c.Revision = fmt.Sprint("web-", i), "web", fmt.Sprint("node-", i%1000), 2
		containers.put(tx, c)
	}
	return tx
}

func BenchmarkLargeCluster(b *testing.B) {
	tx := largeCluster()
	job, old := tx.Application("job-0"), new(*tx.Container("web-0"))
	old.Revision, old.Drain = 1, &structs.Drain{Successor: 2}
	if !tx.Application("web").ReplacesInPlace(old) || !tx.Container("web-0").Ready() {
		b.Fatal("the fleet is not ready, or not being replaced in place")
	}
	for _, c := range []struct {
		name string
		run  func()
	}{
		{"in place", func() { replaceInPlace(tx, old) }},
		{"admit", func() { _ = tx.admit(job) }},
		{"capacity", func() { tx.capacity() }},
		{"overview", func() { tx.Overview(seesAll{}, nil) }},
		{"nodes", func() { tx.NodeSummaries(seesAll{}, nil) }},
		{"change a container", func() {
			c := containers.edit(tx, "web-1")
			c.Process.StartedAt, c.Process.PID = 1-c.Process.StartedAt, 1-c.Process.PID
			containers.put(tx, c)
			tx.share()
			tx.changes = tx.changes[:0]
		}},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				c.run()
			}
		})
	}
}

func BenchmarkKeys(b *testing.B) {
	for _, keys := range []int{20_000, 200_000} {
		tx := &tx{State: newState()}
		write := func(i int) {
			tx.index++
			putKey(tx, &structs.KVEntry{Key: fmt.Sprintf("app/%d/%d", i%11, i), Flags: tx.index})
			tx.changes, tx.touched = tx.changes[:0], tx.touched[:0]
		}
		for i := range keys {
			write(i)
		}
		q := &wire.KVQuery{Key: "app/", Prefix: true, KeysOnly: true, Separator: "/"}
		b.Run(fmt.Sprint("list 11 folders of ", keys), func(b *testing.B) {
			for b.Loop() {
				tx.IndexOf(KVTopic(q))
				tx.ListKV(seesAll{}, q)
			}
		})
		b.Run(fmt.Sprint("write one of ", keys), func(b *testing.B) {
			for b.Loop() {
				write(7)
				tx.share()
			}
		})
	}
}
