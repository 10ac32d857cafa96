package fsm

import "github.com/muster-cluster/muster/structs/wire"

func move(tx *tx, m wire.Move) bool {
	fleet := applications.edit(tx, m.Application)
	switch {
	case fleet == nil || fleet.Generation != m.Generation:
		return false
	case m.Resize != nil && fleet.Buffer != nil:
		fleet.Count, fleet.SurplusSince = m.Resize.Count, m.Resize.SurplusSince
	case m.Recover:
		if !noteRecovery(tx, fleet) {
			return false
		}
	case fleet.Rollout == nil:
		return false
	case m.Headway != nil:
		if m.Headway.AwaitsPromotion && !fleet.Rollout.AwaitsPromotion {
			note(tx, fleet, "the canaries of revision %d are ready", fleet.Revision)
		}
		fleet.Rollout = new(*fleet.Rollout)
		fleet.Rollout.RolloutProgress = *m.Headway
	case m.Finish:
		note(tx, fleet, "revision %d is rolled out", fleet.Revision)
		fleet.Rollout = nil
		timeProbation(tx, fleet)
	case m.Abandon && fleet.RollbackDue() != 0:
		abandon(tx, fleet)
		return true
	default:
		return false
	}
	applications.put(tx, fleet)
	return true
}
