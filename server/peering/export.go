package peering

import (
	"cmp"
	"crypto/sha256"
	"maps"
	"reflect"
	"slices"
	"sync"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/internal/dirty"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// exporter works out what a peer has yet to be told. Its cost follows what changes, and not what is exported.
type exporter struct {
	woken dirty.Signal

	mu      sync.Mutex
	pending pending

	// Only the link's export touches the rest.
	set  fsm.ExportSet
	info structs.PeerInfo
	// sent has a digest of each instance as the peer has it.
	sent map[wire.InstanceKey][sha256.Size]byte
}

// pending is what may have changed.
type pending struct {
	instances       map[wire.InstanceKey]bool
	nodes, services map[string]bool
	// settings is set for the peering, the list of exports, and what the peer knows of this cluster.
	settings bool
}

// maxPending bounds what is noted while a peer is slow. Beyond it, all is looked at again.
const maxPending = structs.MaxImports

func newPending() pending {
	return pending{instances: map[wire.InstanceKey]bool{}, nodes: map[string]bool{}, services: map[string]bool{}}
}

func (p *pending) size() int { return len(p.instances) + len(p.nodes) + len(p.services) }

func newExporter() *exporter {
	e := &exporter{woken: dirty.NewSignal(), pending: newPending(), sent: map[wire.InstanceKey][sha256.Size]byte{}}
	e.pending.settings = true
	return e
}

func (e *exporter) observe(changes []fsm.Change) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, change := range changes {
		e.pending.note(change)
	}
	if e.pending.size() > maxPending {
		e.pending = newPending()
		e.pending.services[structs.AnyService], e.pending.settings = true, true
	}
	if e.pending.settings || e.pending.size() > 0 {
		e.woken.Raise()
	}
}

func (p *pending) note(change fsm.Change) {
	instance := func(node, id string) { p.instances[wire.InstanceKey{Node: structs.Fold(node), ID: id}] = true }
	switch c := change.(type) {
	case fsm.RowChange[structs.NodeService]:
		instance(c.Row().Node, c.Row().ID)
		if was, is := meshName(c.Before), meshName(c.After); was != is { // it decides how the service's other instances are reached
			p.services[was], p.services[is] = true, true
		}
	case fsm.RowChange[structs.HealthCheck]:
		for _, check := range []*structs.HealthCheck{c.Before, c.After} {
			if check != nil && check.ServiceID == "" {
				p.nodes[check.Node] = true
			} else if check != nil {
				instance(check.Node, check.ServiceID)
			}
		}
	case fsm.RowChange[structs.Node]:
		p.nodes[c.Row().Node] = true
	case fsm.RowChange[structs.Container]:
		instance(c.Row().Node, c.Row().ID)
	case fsm.RowChange[structs.Intention]:
		p.services[c.Row().Destination] = true
	case fsm.RowChange[structs.Application]:
		was, is := cmp.Or(c.Before, &structs.Application{}), cmp.Or(c.After, &structs.Application{})
		p.settings = p.settings || !slices.Equal(was.ExportTo, is.ExportTo) || !slices.Equal(was.ClaimsFrom, is.ClaimsFrom)
	case fsm.RowChange[structs.Peering], fsm.RowChange[structs.ExportedServices], fsm.RowChange[structs.CARoot], fsm.RowChange[structs.Member]:
		p.settings = true
	}
}

func meshName(s *structs.NodeService) string {
	if s == nil || s.Owner == structs.OwnedByContainer {
		return ""
	}
	return structs.Fold(s.ConnectName())
}

// export sends all, and then the differences, until the link or the peering ends.
func (k *link) export() error {
	e := k.exporter
	for isFirst := true; ; isFirst = false {
		e.mu.Lock()
		due := e.pending
		e.pending = newPending()
		e.mu.Unlock()
		state := k.FSM.State()
		p := k.peering(state)
		if p == nil {
			return errEnded
		} else if !p.Stands() {
			return k.sayGoodbye()
		}
		if due.settings {
			if err := k.exportSettings(state, p, due); err != nil {
				return err
			}
		}
		if err := k.exportInstances(state, e.expand(state, due), isFirst); err != nil {
			return err
		}
		select {
		case <-e.woken:
		case <-k.ctx.Done():
			return nil
		}
	}
}

// sayGoodbye leaves the peer a moment to answer.
func (k *link) sayGoodbye() error {
	err := k.send(&message{Goodbye: true})
	rpc.Sleep(k.ctx, linkTimeout)
	return cmp.Or(err, errEnded)
}

func (k *link) exportSettings(state *fsm.State, p *structs.Peering, due pending) error {
	e := k.exporter
	if set := state.ExportsTo(p.Name); !maps.Equal(set, e.set) {
		e.set, due.services[structs.AnyService] = set, true
	}
	info := k.infoFor(state, p)
	if reflect.DeepEqual(info, e.info) {
		return nil
	}
	e.info = info
	return k.send(&message{Info: &info})
}

// expand returns the instances that a change may have touched.
func (e *exporter) expand(state *fsm.State, due pending) map[wire.InstanceKey]bool {
	add := func(keys []wire.InstanceKey) {
		for _, key := range keys {
			due.instances[key] = true
		}
	}
	if due.services[structs.AnyService] {
		add(slices.Collect(maps.Keys(e.sent)))
		due.services = e.set
	}
	for service := range due.services {
		if service != "" && (e.set[service] || e.set[structs.AnyService]) {
			add(state.InstanceKeys(service))
		}
	}
	for node := range due.nodes {
		add(state.InstanceKeysOn(node))
	}
	return due.instances
}

func (k *link) exportInstances(state *fsm.State, keys map[wire.InstanceKey]bool, isComplete bool) error {
	e, m, size := k.exporter, &message{}, 0
	for key := range keys {
		before, wasSent := e.sent[key]
		if encoded := k.encode(state.Export(key, e.set)); encoded == nil && wasSent {
			delete(e.sent, key)
			m.Removed, size = append(m.Removed, key), size+len(key.Node)+len(key.ID)
		} else if encoded != nil && sha256.Sum256(encoded) != before {
			e.sent[key] = sha256.Sum256(encoded)
			m.Put, size = append(m.Put, encoded), size+len(encoded)
		}
		if len(m.Put)+len(m.Removed) < maxBatch && size < maxBatchBytes {
			continue
		} else if !k.peering(k.FSM.State()).Stands() {
			return nil
		} else if err := k.send(m); err != nil {
			return err
		}
		m, size = &message{}, 0
	}
	if m.Complete = isComplete; isComplete || size > 0 {
		return k.send(m)
	}
	return nil
}

// encode returns nil for what is not to be exported.
func (k *link) encode(e *wire.Export) []byte {
	if e == nil {
		return nil
	}
	encoded, err := structs.Stored.Marshal(e)
	if err != nil || len(encoded) > structs.MaxExportBytes {
		k.complain("instance %q of node %q is not exported, since it takes %d bytes and the limit is %d; give it fewer tags or less metadata", e.Service.ID, e.Node.Node, len(encoded), structs.MaxExportBytes)
		return nil
	}
	return encoded
}
