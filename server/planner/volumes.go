package planner

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/server/fleet"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// pinToVolumes adds to a fleet's pins the nodes that have its volumes.
func pinToVolumes(state *fsm.State, app *structs.Application, live []*structs.Container, nodes *fleet.Nodes) {
	need := state.Need(app, app.Revision)
	if nodes.HasVolumes = len(need.Volumes) > 0; !nodes.HasVolumes {
		return
	} else if nodes.Pins == nil {
		nodes.Pins = map[int]fleet.Pin{}
	}
	users := map[string]*structs.Container{}
	for _, c := range live {
		users[c.VolumeDir] = c
	}
	for _, set := range state.VolumeSets(app.Name) {
		troubleFor := func(need structs.Need) structs.Refusal {
			return structs.Refusal(troubleOf(state, set, state.NeedAt(app, need, set.Index), users[set.Dir()]))
		}
		worker := state.Worker(set.Node)
		pin := fleet.Pin{Node: set.Node, InVolumes: true, Away: worker == nil || worker.SilentSince != 0, Trouble: troubleFor(need)}
		if app.Fallback() != 0 {
			pin.FallbackTrouble = troubleFor(state.Need(app, app.Fallback()))
		}
		nodes.Pins[set.Index] = pin
	}
}

// troubleOf says why a container with that need could not follow the one that has the set now, which may be nil.
func troubleOf(state *fsm.State, set *structs.VolumeSet, need structs.Need, user *structs.Container) string {
	if trouble := state.TroubleWith(set); trouble != "" {
		return trouble
	}
	worker := state.Worker(set.Node)
	refusal := cmp.Or(worker.Unsuited(need), worker.AtBest().Refuses(need))
	if refusal == structs.Fits && user != nil && user.Active() { // to stop it for a successor that has no room would leave none
		worker = new(*worker)
		worker.Free(user.Lease)
		refusal = worker.Refuses(need)
	}
	switch {
	case refusal == structs.Fits:
		return ""
	case set.Misplaced || worker.Drain != nil:
		return fmt.Sprintf("is %s; it starts once they have moved", refusal)
	}
	return fmt.Sprintf("cannot take it (%s); mend that, or `muster volume move %s`", structs.ListRefusals(map[structs.Refusal]int{refusal: 1}), set.Name())
}

// withholdTroubled takes out of a job's ask the indexes that cannot have their volumes now.
func withholdTroubled(state *fsm.State, job *structs.Application, plan *wire.Plan) {
	if plan.Ask.Count == 0 || len(state.Template(job.Name, job.Revision).Volumes) == 0 {
		return
	}
	need, wanted := state.Need(job, job.Revision), plan.Ask.Count
	plan.Ask.Indexes = slices.DeleteFunc(plan.Ask.Indexes, func(index int) bool {
		set := state.VolumeSet(job.Name, index)
		if set == nil {
			return false
		}
		trouble := troubleOf(state, set, state.NeedAt(job, need, index), nil)
		if trouble != "" {
			plan.Waiting = fleet.DescribeVolumes(index, set.Node, trouble)
		}
		return trouble != ""
	})
	plan.Ask.Count = len(plan.Ask.Indexes)
	plan.Withheld += wanted - plan.Ask.Count
}
