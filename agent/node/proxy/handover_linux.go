package proxy

import (
	"errors"
	"os"
	"time"
)

// takeOver gets every entry. Both proxies then accept from the same sockets, until the predecessor is told that this one is ready.
func (p *proxy) takeOver(predecessor *control) error {
	if err := send(predecessor, &request{HandOver: true}, nil); err != nil {
		return err
	}
	for {
		_ = predecessor.SetReadDeadline(time.Now().Add(callTimeout)) // on a closed connection, the read fails too
		r, files, err := receive[request](predecessor)
		if err != nil || r.Set == nil {
			return err
		}
		r.Set.files = files
		if err := p.set(*r.Set, nil); err != nil {
			p.log.Error("could not take over an entry", "key", r.Set.Key, "error", err)
		}
	}
}

// handOver leaves this proxy as it was if it fails. Otherwise the successor is its only link from then on.
func (p *proxy) handOver(successor *control) {
	p.changing.Lock()
	defer p.changing.Unlock()
	err := p.sendEntries(successor)
	if err == nil {
		_ = successor.SetReadDeadline(time.Now().Add(callTimeout)) // on a closed connection, the read fails too
		_, _, err = receive[reply](successor)
		_ = successor.SetReadDeadline(time.Time{})
	}
	if err != nil {
		p.log.Error("could not hand over to another proxy", "error", err)
		successor.Close()
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.successor = successor
	p.listener.Close()
	for link := range p.links {
		if link != successor {
			link.Close()
		}
	}
	for _, e := range p.entries {
		if e.container != nil {
			closeAll(e.container.listeners)
		}
	}
}

func (p *proxy) sendEntries(successor *control) error {
	for _, e := range p.snapshot() {
		var err error
		sent, copies := e.Entry, []*os.File(nil)
		if c := e.container; c != nil {
			for _, listener := range c.listeners {
				file, failure := listener.File()
				copies, err = append(copies, file), errors.Join(err, failure)
			}
			sent.files = append([]*os.File{c.network.Namespace()}, copies...)
		}
		if err == nil {
			err = send(successor, &request{Set: &sent}, sent.files)
		}
		if closeAll(copies); err != nil {
			return err
		}
	}
	return send(successor, &request{}, nil)
}

// forward passes on what must close the predecessor's connections too, or what shows that it is still there.
func (p *proxy) forward(r request) (hasPredecessor bool) {
	if r.Stats || r.Set != nil && r.Set.Key.Kind != IntentionsKind {
		return false
	}
	p.forwarding.Lock()
	defer p.forwarding.Unlock()
	if p.predecessor == nil {
		return false
	} else if _, err := p.predecessor.call(r); isBroken(err) {
		p.predecessor.Close()
		p.predecessor = nil
	}
	return p.predecessor != nil
}
