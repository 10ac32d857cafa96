package peering

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/server/consensus"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// takeExports commits only what differs, so a new link with a peer that has not changed writes nothing.
func (k *link) takeExports(m *message) error {
	if len(m.Put)+len(m.Removed) > maxBatch {
		return fmt.Errorf("it has sent %d changes at once; the limit is %d", len(m.Put)+len(m.Removed), maxBatch)
	}
	if k.hasRoom && time.Since(k.began) > time.Minute {
		return errors.New("there may be room for the instances that were left out, so it is asked for all again")
	}
	changes, state := &wire.Imports{Removed: m.Removed}, k.FSM.State()
	for _, encoded := range m.Put {
		var e wire.Export
		if len(encoded) > structs.MaxExportBytes {
			return fmt.Errorf("it has sent an instance of %d bytes; the limit is %d", len(encoded), structs.MaxExportBytes)
		} else if err := structs.Wire.Unmarshal(encoded, &e); err != nil {
			return err
		}
		if err := e.Normalize(); err != nil {
			k.complain("one of its instances is left out: %.300v", err)
			changes.Removed = append(changes.Removed, e.Key())
		} else if delete(k.unconfirmed, e.Key()); !state.HasImport(k.name, &e) {
			changes.Put = append(changes.Put, e)
		}
	}
	if err := k.commit(changes); err != nil || !m.Complete {
		return err
	}
	for gone := range slices.Chunk(slices.Collect(maps.Keys(k.unconfirmed)), maxBatch) {
		if err := k.commit(&wire.Imports{Removed: gone}); err != nil {
			return err
		}
	}
	k.unconfirmed = nil
	k.isCurrent.Store(true)
	return nil
}

// commit waits for the outcome even if the link ends, so that the next link begins from a settled state.
func (k *link) commit(changes *wire.Imports) error {
	if changes.PeeringID = k.id; len(changes.Put)+len(changes.Removed) == 0 {
		return nil
	}
	leftOut, err := consensus.Decide(k.Ctx, k.Term, fsm.ApplyImports, changes)
	if k.hasRoom = k.hasRoom || k.hasLeftOut && len(changes.Removed) > 0; leftOut > 0 {
		k.hasLeftOut = true
		k.complain("some of its instances are left out, since a peer may export %d, of %s in all; export fewer there", structs.MaxImports, structs.Bytes(structs.MaxImportBytes))
	}
	return err
}
