package fsm

import (
	"slices"
	"sync"

	"github.com/muster-cluster/muster/structs"
)

// Topic is something that can be asked about and watched, such as one service.
// Its index rises whenever the answer may have changed, and at no other write.
type Topic struct {
	kind topicKind
	name string
}

// topicKind is stored in marks, so a value never changes its meaning.
type topicKind string

const (
	kindList         topicKind = "l"
	kindNode         topicKind = "n"
	kindService      topicKind = "s"
	kindConnect      topicKind = "c"
	kindApplication  topicKind = "a"
	kindKey          topicKind = "k"
	kindSession      topicKind = "e"
	kindNodeSessions topicKind = "h"
	kindPrefix       topicKind = "p"
	kindIntentions   topicKind = "i"
	kindUpstream     topicKind = "u"
	kindImport       topicKind = "m"
	// kindFloor is named for another kind. It marks the last reaping of that
	// kind's tombstones, and stands in for them.
	kindFloor topicKind = "f"
)

// The topics that cover a whole table.
var (
	AllNodes        = Topic{kindList, "nodes"}
	AllServices     = Topic{kindList, "services"}
	AllChecks       = Topic{kindList, "checks"}
	AllApplications = Topic{kindList, "applications"}
	// Takeovers changes when the leader must take over afresh: at a restore, which changes every topic, and at a step of the clock.
	Takeovers  = Topic{kindList, "takeovers"}
	AllWorkers = Topic{kindList, "workers"}
)

// These change whenever one of their parts does. They have no mark, so that a write pays nothing for them.
var (
	CatalogAndWork = Topic{kindList, "catalog and work"}
	QueryResults   = Topic{kindList, "results of prepared queries"}
	AllExports     = Topic{kindList, "exports"}

	composites = []struct {
		whole Topic
		parts []Topic
	}{
		{CatalogAndWork, []Topic{AllNodes, AllServices, AllChecks, AllApplications, AllWorkers}},
		{QueryResults, []Topic{AllQueries, AllNodes, AllServices, AllChecks, AllPeerings, AllImports}},
		{AllExports, []Topic{ExportsEntry, AllApplications}},
	}
)

// AnyRights is woken with AllRights, and when a container's token ends, which changes nobody else's rights. It has no index.
var (
	AnyRights       = Topic{kindList, "rights and containers' tokens"}
	containerTokens = Topic{kindList, "containers' tokens"}
)

// Unwatched is the topic of a read that neither blocks nor is cached. Its index never moves.
var Unwatched = Topic{kindList, "unwatched"}

// NodeTopic covers a node, its services and its checks.
func NodeTopic(name string) Topic { return Topic{kindNode, structs.Fold(name)} }

// ServiceTopic covers a service's instances, with their nodes and checks.
func ServiceTopic(name string) Topic { return Topic{kindService, structs.Fold(name)} }

// ConnectTopic is ServiceTopic for the instances that take a service's mesh traffic.
func ConnectTopic(name string) Topic { return Topic{kindConnect, structs.Fold(name)} }

// ApplicationTopic covers an application and its containers.
func ApplicationTopic(name string) Topic { return Topic{kindApplication, name} }

// KeyTopic covers one key.
func KeyTopic(key string) Topic { return Topic{kindKey, key} }

// PrefixTopic covers every key that starts with prefix.
func PrefixTopic(prefix string) Topic { return Topic{kindPrefix, prefix} }

func (t Topic) key() string { return string(t.kind) + t.name }

// mark holds a topic's index as its ModifyIndex. It outlives the topic's subject,
// as a tombstone, so that a deletion raises the index too. A key that exists has
// no mark, since its own ModifyIndex serves.
type mark struct {
	Kind topicKind    `codec:"kind"`
	Name string       `codec:"name"`
	At   structs.Time `codec:"at"`
	structs.RaftIndex
}

var marks = newTable("marks", func(m *mark) string { return Topic{m.Kind, m.Name}.key() }, nil)

// touch raises a topic's index to the command's, and wakes its watchers.
func (tx *tx) touch(t Topic) {
	if tx.repeats(t) {
		return
	}
	before := marks.get(tx.State, t.key())
	if before != nil && before.ModifyIndex == tx.index {
		return
	}
	marks.change(tx, before, &mark{Kind: t.kind, Name: t.name, At: tx.now, RaftIndex: structs.RaftIndex{ModifyIndex: tx.index}})
	tx.touched = append(tx.touched, t)
}

// IndexOf returns a topic's index. It is never 0, which would make clients spin.
func (s *State) IndexOf(t Topic) uint64 { return max(s.changedAt(t), s.settled().RestoredIndex) }

func (s *State) changedAt(t Topic) (index uint64) {
	for _, c := range composites {
		if t == c.whole {
			for _, part := range c.parts {
				index = max(index, s.changedAt(part))
			}
			return index
		}
	}
	if t.kind == kindUpstream {
		for _, part := range upstreamParts {
			index = max(index, s.changedAt(Topic{part, t.name}))
		}
		return index
	}
	if t.kind == kindPrefix {
		return s.prefixIndex(t.name)
	}
	if t.kind == kindKey {
		if entry := kv.get(s, t.name); entry != nil {
			return entry.ModifyIndex
		}
	}
	if m := marks.get(s, t.key()); m != nil {
		return m.ModifyIndex
	}
	return s.floor(t.kind)
}

func floorOf(kind topicKind) Topic { return Topic{kindFloor, string(kind)} }

func (s *State) floor(kind topicKind) uint64 {
	if m := marks.get(s, floorOf(kind).key()); m != nil {
		return m.ModifyIndex
	}
	return 1
}

// isTombstone reports whether a mark's subject is gone.
func (s *State) isTombstone(m *mark) bool {
	switch m.Kind {
	case kindKey:
		return true
	case kindSession:
		return s.Session(m.Name) == nil
	case kindNodeSessions:
		return sessionsByNode.first(s, under(m.Name)) == nil
	case kindNode:
		return nodes.get(s, m.Name) == nil
	case kindService:
		return servicesByName.first(s, under(m.Name)) == nil
	case kindConnect:
		return servicesByConnectName.first(s, under(m.Name)) == nil
	case kindImport:
		return importsByName.first(s, under(m.Name)) == nil && importsByConnectName.first(s, under(m.Name)) == nil
	case kindIntentions:
		return intentions.first(s, under(m.Name)) == nil
	case kindApplication:
		return applications.get(s, m.Name) == nil && containersByApplication.first(s, under(m.Name)) == nil
	default:
		return false
	}
}

// watches holds one channel for each topic that somebody waits on.
type watches struct {
	mu      sync.Mutex
	byTopic map[Topic]*watch
	// prefixLengths counts the watched prefixes of each length, so that a write
	// looks up only the prefixes of its key that could be watched.
	prefixLengths map[int]int
}

type watch struct {
	fired   chan struct{}
	waiters int
}

// Watch returns a channel that is closed at the topic's next change, and a function
// to call when done with it. Call Watch before State, or a change may be missed.
func (f *FSM) Watch(t Topic) (changed <-chan struct{}, done func()) {
	ws := &f.watches
	ws.mu.Lock()
	defer ws.mu.Unlock()
	w := ws.byTopic[t]
	if w == nil {
		w = ws.add(t)
	}
	w.waiters++
	return w.fired, func() {
		ws.mu.Lock()
		defer ws.mu.Unlock()
		if w.waiters--; w.waiters == 0 && ws.byTopic[t] == w {
			ws.fire(t)
		}
	}
}

func (ws *watches) add(t Topic) *watch {
	if ws.byTopic == nil {
		ws.byTopic, ws.prefixLengths = map[Topic]*watch{}, map[int]int{}
	}
	if t.kind == kindPrefix {
		ws.prefixLengths[len(t.name)]++
	}
	w := &watch{fired: make(chan struct{})}
	ws.byTopic[t] = w
	return w
}

func (ws *watches) fire(t Topic) {
	w := ws.byTopic[t]
	if w == nil {
		return
	}
	close(w.fired)
	delete(ws.byTopic, t)
	if length := len(t.name); t.kind == kindPrefix {
		if ws.prefixLengths[length]--; ws.prefixLengths[length] == 0 {
			delete(ws.prefixLengths, length)
		}
	}
}

func (ws *watches) wake(topics []Topic) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for _, t := range topics {
		ws.fire(t)
		for _, c := range composites {
			if t.kind == kindList && slices.Contains(c.parts, t) {
				ws.fire(c.whole)
			}
		}
		if slices.Contains(upstreamParts, t.kind) {
			ws.fire(Topic{kindUpstream, t.name})
		}
		if t == AllRights || t == containerTokens {
			ws.fire(AnyRights)
		}
		if t.kind != kindKey {
			continue
		}
		for length := range ws.prefixLengths {
			if length <= len(t.name) {
				ws.fire(PrefixTopic(t.name[:length]))
			}
		}
	}
}

func (ws *watches) wakeAll() {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for t := range ws.byTopic {
		ws.fire(t)
	}
}
