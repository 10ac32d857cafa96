package keeper

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/muster-cluster/muster/structs"
)

// Client is an agent's connection to its keepers: the one of its own build, which
// starts containers, and those of other builds for as long as they have any.
// A keeper has one client at a time, the latest.
type Client struct {
	current *peer
	others  []*peer
	updates chan Update
	// hangUp ends the relays.
	hangUp context.CancelFunc
	relays sync.WaitGroup
}

// Attach connects to the store's keepers, starts this build's if it is missing, and
// returns the record of every container. An ephemeral keeper belongs to this
// connection alone, and kills its containers when it ends.
func Attach(ctx context.Context, store Store, ephemeral bool) (*Client, []Record, error) {
	c := &Client{updates: make(chan Update)}
	err := c.meetAll(ctx, store, ephemeral)
	var stored []Record
	if err != nil {
		err = fmt.Errorf("reach the keeper of %s: %w", store.dir, err)
	} else {
		stored, err = store.Records()
	}
	if err != nil {
		for _, p := range c.peers() {
			_ = p.close() // the first failure is the one to report
		}
		return nil, nil, err
	}
	records := make(map[string]Record, len(stored))
	for _, record := range stored {
		if !record.Ended() { // a greeting replaces it, unless the keeper could not write its end
			record.End(structs.ExitUnknown, "its exit status could not be written to disk")
		}
		records[record.Identity.ID] = record
	}
	for _, p := range c.peers() {
		maps.Copy(records, p.live)
	}
	c.beginRelays(context.WithoutCancel(ctx))
	return c, slices.Collect(maps.Values(records)), nil
}

// meetAll comes to this build's keeper last, since it adopts what no other has.
func (c *Client) meetAll(ctx context.Context, store Store, ephemeral bool) (err error) {
	greeting := hello{Adopt: true}
	for _, other := range store.otherBuilds() {
		p, err := visit(ctx, other)
		if err != nil {
			return err
		}
		if p != nil {
			c.others = append(c.others, p)
			greeting.Except = slices.AppendSeq(greeting.Except, maps.Keys(p.live))
		}
	}
	c.current, err = connect(ctx, store, ephemeral, greeting)
	return err
}

func (c *Client) peers() []*peer {
	if c.current == nil {
		return c.others
	}
	return append([]*peer{c.current}, c.others...)
}

func (c *Client) beginRelays(ctx context.Context) {
	ctx, c.hangUp = context.WithCancel(ctx)
	for _, p := range c.peers() {
		c.relays.Go(func() { c.relay(ctx, p) })
	}
	go func() {
		c.relays.Wait()
		close(c.updates)
	}()
}

// relay passes on one keeper's news. It lets go of another build's with its last container, and that one then exits.
func (c *Client) relay(ctx context.Context, p *peer) {
	defer p.link.close()
	for p == c.current || len(p.live) > 0 {
		select {
		case update, open := <-p.link.received:
			if !open {
				c.hangUp()
				return
			}
			p.note(update)
			select {
			case c.updates <- update:
			case <-ctx.Done():
			}
		case <-ctx.Done():
			return
		}
	}
}

// Updates yields the record of each container that starts or ends, or whose game changes. It is closed if any keeper dies.
func (c *Client) Updates() <-chan Update { return c.updates }

// Start has a container started, unless its ID ever was. Either way its record follows on Updates.
func (c *Client) Start(launch *Launch) { c.current.link.send(request{Start: launch}) }

// Order passes the cluster's orders to a live container's keeper. Once it has taken a stop, a later one can only hurry it.
func (c *Client) Order(id string, orders structs.Orders) {
	for _, p := range c.peers() {
		p.link.send(request{Obey: &instruction{ID: id, Orders: orders}})
	}
}

// Close ends the connection. It waits for an ephemeral keeper, and returns nil
// only if that has ended all its containers and exited.
func (c *Client) Close() (err error) {
	c.hangUp()
	c.relays.Wait()
	for _, p := range c.peers() {
		err = errors.Join(err, p.close())
	}
	return err
}
