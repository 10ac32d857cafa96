package keeper

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"time"

	"github.com/muster-cluster/muster/structs"
)

// patience is how long a keeper has to greet its agent, and an ephemeral one to exit.
const patience = 10 * time.Second

var errHungUp = errors.New("it hung up")

// Client is an agent's connection to its keeper. A keeper has one at a time, the latest.
type Client struct {
	link *link[Update, request]
	// exited yields the end of an ephemeral keeper, and is nil for any other.
	exited <-chan error
}

// Attach connects to the store's keeper, which it starts if there is none, and
// returns the record of every container. An ephemeral keeper belongs to this
// connection alone, and kills its containers when it ends.
func Attach(ctx context.Context, store Store, ephemeral bool) (*Client, []Record, error) {
	client, live, err := connect(ctx, store, ephemeral)
	if err != nil {
		return nil, nil, fmt.Errorf("reach the keeper of %s: %w", store.dir, err)
	}
	stored, err := store.Records()
	if err != nil {
		return nil, nil, errors.Join(err, client.Close())
	}
	records := make(map[string]Record, len(stored))
	for _, record := range stored {
		if !record.Ended() { // the greeting replaces it, unless the keeper could not write its end
			record.End(structs.ExitUnknown, "its exit status could not be written to disk")
		}
		records[record.Identity.ID] = record
	}
	for _, record := range live {
		records[record.Identity.ID] = record
	}
	return client, slices.Collect(maps.Values(records)), nil
}

func connect(ctx context.Context, store Store, ephemeral bool) (*Client, []Record, error) {
	if !ephemeral {
		if conn, err := dial(store); err == nil {
			// One that hangs up was just exiting for want of work.
			if client, live, err := meet(ctx, conn, nil); !errors.Is(err, errHungUp) {
				return client, live, err
			}
		}
	}
	conn, exited, err := spawn(store, ephemeral)
	if err != nil {
		return nil, nil, err
	}
	if !ephemeral {
		exited = nil
	}
	client, live, err := meet(ctx, conn, exited)
	if errors.Is(err, errHungUp) {
		err = fmt.Errorf("%w; see %s", err, store.path(logName))
	}
	return client, live, err
}

// meet waits for the keeper's greeting.
func meet(ctx context.Context, conn net.Conn, exited <-chan error) (*Client, []Record, error) {
	client := &Client{link: newLink[Update, request](conn), exited: exited}
	var err error
	select {
	case greeting, open := <-client.link.received:
		switch {
		case !open:
			err = errHungUp
		case greeting.Refusal != "":
			err = errors.New(greeting.Refusal)
		case greeting.Version != protocolVersion:
			err = fmt.Errorf("it speaks version %d and this agent %d; empty the node with the muster that started it", greeting.Version, protocolVersion)
		default:
			return client, greeting.Records, nil
		}
	case <-time.After(patience):
		err = fmt.Errorf("it has not answered in %s", patience)
	case <-ctx.Done():
		err = ctx.Err()
	}
	_ = client.Close() // the first failure is the one to report
	return nil, nil, err
}

// Updates yields the record of each container that starts or ends. It is closed if the keeper dies.
func (c *Client) Updates() <-chan Update { return c.link.received }

// Start has a container started, unless its ID ever was. Either way its record follows on Updates.
func (c *Client) Start(launch *Launch) { c.link.send(request{Start: launch}) }

// Stop has the keeper carry out the order. Only a live container's first order counts.
func (c *Client) Stop(id string, order structs.StopOrder) {
	c.link.send(request{Stop: &stopRequest{ID: id, Order: order}})
}

// Close ends the connection. It waits for an ephemeral keeper, and returns nil
// only if that has ended all its containers and exited.
func (c *Client) Close() error {
	c.link.close()
	if c.exited == nil {
		return nil
	}
	select {
	case err := <-c.exited:
		if err != nil {
			return fmt.Errorf("the keeper failed: %w", err)
		}
		return nil
	case <-time.After(patience):
		return fmt.Errorf("the keeper has not exited in %s", patience)
	}
}
