// Package sdk serves Carrier's and Agones' SDKs to game servers, as translations
// onto structs.GameServer.
//
// A process has one Server, and opens an Endpoint on it for each game before the
// game starts. The SDKs' clients never reopen a stream, so both must last as long
// as the game does. A call carries no credential: the port says whose it is.
package sdk

import (
	"context"

	"github.com/muster-cluster/muster/structs"
)

// Game is the record behind an endpoint. Its methods are called from many goroutines.
type Game interface {
	// Get returns the record, and a channel that is closed once there is a newer one.
	Get() (*structs.GameServer, <-chan struct{})
	// Update replaces the record with what its Updated method makes of change, in
	// one step, and returns the result. The game takes success to mean that it is kept.
	Update(change structs.GameChange) (*structs.GameServer, error)
	// Heartbeat notes that the game says it is healthy.
	Heartbeat()
}

func current(ctx context.Context) *structs.GameServer {
	g, _ := gameOf(ctx).Get()
	return g
}

func update(ctx context.Context, change structs.GameChange) error {
	_, err := gameOf(ctx).Update(change)
	return err
}

// always adapts a change that cannot fail.
func always(change func(*structs.GameServer, structs.Time)) structs.GameChange {
	return func(g *structs.GameServer, now structs.Time) error {
		change(g, now)
		return nil
	}
}

// watch sends the record and then each newer one. A slow reader skips to the newest.
func watch(ctx context.Context, send func(*structs.GameServer) error) error {
	for {
		g, changed := gameOf(ctx).Get()
		if err := send(g); err != nil {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
