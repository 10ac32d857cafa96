package autoscale

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"

	"github.com/google/uuid"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/structs"
)

// review is Agones' FleetAutoscaleReview. A webhook sends it back with the response filled in.
type review struct {
	Request  *reviewRequest  `json:"request"`
	Response *reviewResponse `json:"response"`
}

type reviewRequest struct {
	UID       string            `json:"uid"`
	Name      string            `json:"name"`
	Namespace string            `json:"namespace"`
	Labels    map[string]string `json:"labels,omitempty"`
	Status    fleetStatus       `json:"status"`
}

type fleetStatus struct {
	Replicas  int                  `json:"replicas"`
	Ready     int                  `json:"readyReplicas"`
	Reserved  int                  `json:"reservedReplicas"`
	Allocated int                  `json:"allocatedReplicas"`
	Counters  map[string]aggregate `json:"counters,omitempty"`
	Lists     map[string]aggregate `json:"lists,omitempty"`
}

type aggregate struct {
	AllocatedCount    int64 `json:"allocatedCount"`
	AllocatedCapacity int64 `json:"allocatedCapacity"`
	Count             int64 `json:"count"`
	Capacity          int64 `json:"capacity"`
}

type reviewResponse struct {
	Scale    bool `json:"scale"`
	Replicas int  `json:"replicas"`
}

func askWebhook(ctx context.Context, web *client, state *fsm.State, fleet *structs.Application) verdict {
	request := &reviewRequest{UID: uuid.NewString(), Name: fleet.Name, Namespace: "default", Labels: fleet.Labels, Status: statusOf(state.LiveContainers(fleet.Name))}
	var answer review
	body, err := json.Marshal(review{Request: request})
	if err == nil {
		err = web.post(ctx, state, fleet.Buffer.Webhook, "application/json", body, &answer)
	}
	switch r := answer.Response; {
	case err != nil:
	case r == nil:
		err = errors.New(`its answer has no "response"`)
	case !r.Scale || r.Replicas == fleet.Advised:
		return verdict{}
	case r.Replicas < 0 || r.Replicas > structs.MaxCount:
		err = fmt.Errorf("it asks for %d, which is outside 0 to %d", r.Replicas, structs.MaxCount)
	default:
		return verdict{count: r.Replicas, reason: fmt.Sprintf("its webhook asks for %d, with %d ready and %d allocated", r.Replicas, request.Status.Ready, request.Status.Allocated)}
	}
	return verdict{held: fmt.Sprintf("its webhook at %s: %v", fleet.Buffer.Webhook, err)}
}

// statusOf leaves out what is draining, since that has no place in the count that the webhook gives.
func statusOf(live []*structs.Container) fleetStatus {
	status := fleetStatus{Counters: map[string]aggregate{}, Lists: map[string]aggregate{}}
	for _, c := range live {
		if !c.Active() {
			continue
		}
		status.Replicas++
		g := c.GameServer()
		isReserved := g.State() == structs.GameReserved
		switch {
		case isReserved:
			status.Reserved++
		case c.Claim != nil:
			status.Allocated++
		case c.Ready():
			status.Ready++
		}
		for name, counter := range g.Counters {
			status.Counters[name] = status.Counters[name].plus(counter.Count, counter.Capacity, c.Claim != nil && !isReserved)
		}
		for name, list := range g.Lists {
			status.Lists[name] = status.Lists[name].plus(int64(len(list.Values)), list.Capacity, c.Claim != nil && !isReserved)
		}
	}
	return status
}

func (a aggregate) plus(count, capacity int64, isAllocated bool) aggregate {
	add := func(sum *int64, n int64) { *sum += min(n, math.MaxInt64-*sum) }
	add(&a.Count, count)
	add(&a.Capacity, capacity)
	if isAllocated {
		add(&a.AllocatedCount, count)
		add(&a.AllocatedCapacity, capacity)
	}
	return a
}
