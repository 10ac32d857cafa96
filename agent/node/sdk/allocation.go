package sdk

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"math"
	"net/http"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/muster-cluster/muster/rpc/agonesalloc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// AllocationRoute is the pattern of the allocation service's HTTP form.
const AllocationRoute = "POST /gameserverallocation"

// AllocationHandler serves the allocation service's HTTP form. allocate returns
// the game server that it claimed, or an error of kind NoneFree if none is free.
func AllocationHandler(allocate func(*http.Request, wire.ClaimRequest) (*structs.GameServer, error)) http.Handler {
	return routeWith(camelCase, func(r *http.Request, _ []byte, in *agonesalloc.AllocationRequest) (*agonesalloc.AllocationResponse, error) {
		request, err := AllocationRequest(in)
		if err != nil {
			return nil, err
		}
		g, err := allocate(r, request)
		if err != nil {
			return nil, err
		}
		return AllocationResponse(g), nil
	})
}

// explainAllocation names the way out for the forms that only Kubernetes takes.
func explainAllocation(body []byte, cause error) error {
	var manifest struct{ APIVersion, Kind, Spec json.RawMessage }
	switch _ = json.Unmarshal(body, &manifest); { // what is not an object is no manifest
	case manifest.APIVersion != nil || manifest.Kind != nil || manifest.Spec != nil:
		return errors.New(`this is a GameServerAllocation for Kubernetes' API; send what is in its "spec", with "selectors" named "gameServerSelectors"`)
	case strings.Contains(cause.Error(), `"matchExpressions"`):
		return errors.New(`matchExpressions is not served; give a selector with matchLabels for each value, in order of preference`)
	case strings.Contains(cause.Error(), `"selectors"`):
		return errors.New(`"selectors" is Kubernetes' name; here it is "gameServerSelectors"`)
	}
	return cause
}

// AllocationRequest translates and checks a request to Agones' allocation service.
// A selector that names no fleet, by the label agones.dev/fleet, matches in all of them.
func AllocationRequest(in *agonesalloc.AllocationRequest) (claim wire.ClaimRequest, err error) {
	if multi := in.GetMultiClusterSetting(); multi.GetEnabled() {
		claim.SpillToAny = &wire.PeerSelector{Meta: multi.GetPolicySelector().GetMatchLabels()}
	}
	claim.GameRequest, err = gameRequest(in)
	return claim, err
}

func gameRequest(in *agonesalloc.AllocationRequest) (structs.GameRequest, error) {
	if proto.Size(in.Metadata) > 0 && proto.Size(in.MetaPatch) > 0 && !proto.Equal(in.Metadata, in.MetaPatch) {
		return structs.GameRequest{}, structs.Errorf(structs.Invalid, "metaPatch is the older name of metadata, and the two differ; give one")
	}
	if len(in.GameServerSelectors) > 0 && (len(in.PreferredGameServerSelectors) > 0 || proto.Size(in.RequiredGameServerSelector) > 0) {
		return structs.GameRequest{}, structs.Errorf(structs.Invalid,
			"gameServerSelectors takes the place of the preferred and required selectors; put them all in it, in order of preference")
	}
	metadata := in.Metadata
	if proto.Size(metadata) == 0 {
		metadata = in.MetaPatch
	}
	request := structs.GameRequest{
		Distributed: in.Scheduling == agonesalloc.AllocationRequest_Distributed,
		Patch: structs.GamePatch{
			Labels: metadata.GetLabels(), Annotations: metadata.GetAnnotations(),
			Counters: convertValues(in.Counters, counterAction), Lists: convertValues(in.Lists, listAction),
		},
	}
	selectors := in.GameServerSelectors
	if len(selectors) == 0 {
		selectors = append(slices.Clip(in.PreferredGameServerSelectors), in.RequiredGameServerSelector)
	}
	for _, s := range selectors {
		request.Selectors = append(request.Selectors, selector(s))
	}
	for _, p := range in.Priorities {
		request.Priorities = append(request.Priorities, structs.GamePriority{
			Name: p.GetKey(), List: p.GetType() == agonesalloc.Priority_List, Descending: p.GetOrder() == agonesalloc.Priority_Descending,
		})
	}
	return request, cmp.Or(structs.Tenancy{Namespace: in.Namespace}.Validate(), validateCounterActions(in.Counters), request.Validate())
}

func selector(in *agonesalloc.GameServerSelector) structs.GameSelector {
	s := structs.GameSelector{
		Fleet: in.GetMatchLabels()[agonesFleetLabel], Labels: maps.Clone(in.GetMatchLabels()),
		Allocated: in.GetGameServerState() == agonesalloc.GameServerSelector_ALLOCATED,
		Counters: convertValues(in.GetCounters(), func(c *agonesalloc.CounterSelector) structs.CounterSelector {
			return structs.CounterSelector{
				Count:     structs.GameRange{Min: c.GetMinCount(), Max: c.GetMaxCount()},
				Available: structs.GameRange{Min: c.GetMinAvailable(), Max: c.GetMaxAvailable()},
			}
		}),
		Lists: convertValues(in.GetLists(), func(l *agonesalloc.ListSelector) structs.ListSelector {
			return structs.ListSelector{Contains: l.GetContainsValue(), Available: structs.GameRange{Min: l.GetMinAvailable(), Max: l.GetMaxAvailable()}}
		}),
	}
	if s.Fleet != "" {
		delete(s.Labels, agonesFleetLabel)
	}
	if p := in.GetPlayers(); p.GetMinAvailable() > 0 || p.GetMaxAvailable() > 0 {
		list := s.Lists[playerList]
		list.Available.Min = max(list.Available.Min, int64(min(p.MinAvailable, math.MaxInt64)))
		if most := int64(min(p.MaxAvailable, math.MaxInt64)); most != 0 {
			list.Available.Max = min(most, cmp.Or(list.Available.Max, most))
		}
		s.Lists[playerList] = list
	}
	return s
}

var counterSigns = map[string]int64{"Increment": 1, "Decrement": -1}

func counterAction(in *agonesalloc.CounterAction) structs.CounterAction {
	return structs.CounterAction{Capacity: optional(in.GetCapacity()), Add: counterSigns[in.GetAction().GetValue()] * in.GetAmount().GetValue()}
}

func validateCounterActions(actions map[string]*agonesalloc.CounterAction) error {
	for name, in := range actions {
		onlyCapacity := in.GetAction() == nil && in.GetAmount() == nil
		if !onlyCapacity && (counterSigns[in.GetAction().GetValue()] == 0 || in.Amount == nil || in.Amount.Value < 0) {
			return structs.Errorf(structs.Invalid, `counter %q: give the action "Increment" or "Decrement" with an amount of 0 or more, or neither`, name)
		}
	}
	return nil
}

func listAction(in *agonesalloc.ListAction) structs.ListAction {
	// Agones deletes after it adds, so a value in both ends up absent.
	add := slices.DeleteFunc(slices.Clone(in.GetAddValues()), func(value string) bool { return slices.Contains(in.GetDeleteValues(), value) })
	return structs.ListAction{Remove: in.GetDeleteValues(), Capacity: optional(in.GetCapacity()), Add: add}
}

// AllocationResponse describes a game server that has accepted a claim.
func AllocationResponse(g *structs.GameServer) *agonesalloc.AllocationResponse {
	view := agonesView(g)
	peer, _ := structs.SplitClaimID(cmp.Or(g.Claim, &structs.GameClaim{}).ID)
	out := &agonesalloc.AllocationResponse{
		GameServerName: g.Identity.ID, Address: g.Address(), NodeName: g.Identity.Node, Source: cmp.Or(peer, "local"),
		Metadata: &agonesalloc.Metadata{Labels: view.ObjectMeta.Labels, Annotations: view.ObjectMeta.Annotations},
		Counters: convertValues(g.Counters, func(c structs.GameCounter) *agonesalloc.CounterStatus {
			return &agonesalloc.CounterStatus{Count: wrapperspb.Int64(c.Count), Capacity: wrapperspb.Int64(c.Capacity)}
		}),
		Lists: convertValues(g.Lists, func(l structs.GameList) *agonesalloc.ListStatus {
			return &agonesalloc.ListStatus{Values: l.Values, Capacity: wrapperspb.Int64(l.Capacity)}
		}),
	}
	for _, port := range view.Status.Ports {
		out.Ports = append(out.Ports, &agonesalloc.Port{Name: port.Name, Port: port.Port})
	}
	for _, address := range view.Status.Addresses {
		out.Addresses = append(out.Addresses, &agonesalloc.Address{Type: address.Type, Address: address.Address})
	}
	return out
}

func convertValues[In, Out any](in map[string]In, convert func(In) Out) map[string]Out {
	out := make(map[string]Out, len(in))
	for key, value := range in {
		out[key] = convert(value)
	}
	return out
}
