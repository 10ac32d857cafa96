package proxy

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/muster-cluster/muster/structs"
)

// proxy is the state of the process.
type proxy struct {
	home     Home
	log      *slog.Logger
	listener *net.UnixListener
	meters   meters
	// open counts the connections of all containers.
	open atomic.Int64

	// changing is held while an entry changes, or all are handed over.
	changing sync.Mutex

	forwarding  sync.Mutex
	predecessor *control

	mu      sync.RWMutex
	entries map[Key]*entry
	// changed is closed and replaced whenever an entry does.
	changed chan struct{}
	links   map[*control]bool
	// owners has the link that last set each entry.
	owners map[Key]*control
	// successor is set once it has handed over, and exiting once it takes no more links.
	successor *control
	exiting   bool
}

// entry has what has been made from an Entry, by its kind. It never changes.
type entry struct {
	Entry
	container *container
	roots     *roots
	identity  *identity
	bySource  map[string]*structs.Intention
	balancer  *balancer
}

func newProxy(home Home, log *slog.Logger) *proxy {
	return &proxy{home: home, log: log, entries: map[Key]*entry{}, changed: make(chan struct{}), links: map[*control]bool{}, owners: map[Key]*control{}}
}

func (p *proxy) admit(link *control) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.links[link] = true
	return !p.exiting && (p.successor == nil || p.successor == link)
}

func (p *proxy) dismiss(link *control) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.links, link)
	link.Close()
}

// get also returns a channel that is closed at the next change of any entry.
func (p *proxy) get(key Key) (*entry, <-chan struct{}) {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return p.entries[key], p.changed
}

// await is for a container that has started before the agent could say all that it needs.
func (p *proxy) await(ctx context.Context, key Key) (*entry, error) {
	for {
		e, changed := p.get(key)
		if e != nil {
			return e, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, fmt.Errorf("the node's proxy has yet to get its %s from the servers", key.Kind)
		}
	}
}

func (p *proxy) snapshot() []*entry {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return slices.Collect(maps.Values(p.entries))
}

// beginChange fails once the proxy has handed over, unless it is the successor that asks. Its caller unlocks changing.
func (p *proxy) beginChange(link *control) error {
	if p.changing.Lock(); p.successor != nil && p.successor != link {
		return errors.New("this proxy has handed over")
	}
	return nil
}

// set takes the entry's files.
func (p *proxy) set(given Entry, owner *control) (err error) {
	err = p.beginChange(owner)
	defer p.changing.Unlock()
	before, _ := p.get(given.Key)
	e := &entry{Entry: given}
	switch e.files = nil; {
	case err != nil:
		closeAll(given.files)
	case given.Key.Kind == ContainerKind && before != nil: // a keeper has come back
		closeAll(given.files)
		e = before
	case given.Key.Kind == ContainerKind:
		e.container, err = p.startContainer(given.Network, given.files)
	case given.Key.Kind == RootsKind:
		e.roots = newRoots(given.Trust)
	case given.Key.Kind == LeafKind:
		e.identity, err = newIdentity(given.Leaf)
	case given.Key.Kind == TargetsKind:
		e.balancer = before.nextBalancer(given.Targets)
	case given.Key.Kind == IntentionsKind:
		e.bySource = map[string]*structs.Intention{}
		for _, i := range given.Intentions {
			e.bySource[i.Source] = i
		}
	}
	if err != nil {
		return err
	}
	p.mu.Lock()
	p.entries[e.Key], p.owners[e.Key] = e, owner
	close(p.changed)
	p.changed = make(chan struct{})
	p.mu.Unlock()
	if e.Key.Kind == IntentionsKind || e.Key.Kind == RootsKind {
		p.closeDenied()
	}
	return nil
}

// remove keeps what a container still needs, which a later sweep removes.
func (p *proxy) remove(key Key) {
	p.changing.Lock()
	defer p.changing.Unlock()
	isNeeded := p.needed()[key]
	p.mu.Lock()
	e := p.entries[key]
	if delete(p.owners, key); !isNeeded {
		delete(p.entries, key)
	}
	p.mu.Unlock()
	if e != nil && e.container != nil {
		e.container.close()
	}
}

func (p *proxy) needed() map[Key]bool {
	keys := map[Key]bool{}
	for _, e := range p.snapshot() {
		if e.container != nil {
			for _, key := range Needs(e.container.mesh) {
				keys[key] = true
			}
		}
	}
	return keys
}

// sweep removes the entries that nobody is left to remove, and reports whether the proxy has anything to do.
func (p *proxy) sweep() bool {
	inUse, needed := sync.OnceValue(namespacesInUse), sync.OnceValue(p.needed)
	for _, e := range p.snapshot() {
		p.mu.RLock()
		isOwned := p.links[p.owners[e.Key]] || p.successor != nil
		p.mu.RUnlock()
		if !isOwned && (e.container == nil && !needed()[e.Key] || e.container != nil && !inUse()[e.container.namespaceID]) {
			p.remove(e.Key)
			p.forward(request{Remove: &e.Key})
		}
	}
	hasPredecessor := p.forward(request{})
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.successor != nil { // without that, it would not hear of an intention that has gone
		return p.links[p.successor] && (p.open.Load() > 0 || hasPredecessor)
	}
	p.exiting = len(p.links)+len(p.entries) == 0 && p.open.Load() == 0
	return !p.exiting
}

// namespacesInUse has the network namespaces that have a process.
func namespacesInUse() map[string]bool {
	inUse := map[string]bool{}
	processes, _ := filepath.Glob("/proc/[0-9]*") // the pattern is sound
	for _, process := range processes {
		if id, err := os.Readlink(process + "/ns/net"); err == nil {
			inUse[id] = true
		}
	}
	return inUse
}
