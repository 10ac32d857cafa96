package local

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/definition"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

// aliasPause spaces the reads of another node's checks.
const aliasPause = 200 * time.Millisecond

// verdict is the worst status among the checks that an alias follows.
type verdict struct {
	status structs.Health
	output string
}

var allPassing = verdict{structs.Passing, "All checks passing."}

func (v *verdict) worsen(status structs.Health, format string, args ...any) {
	if status != structs.Passing && status != v.status && v.status != structs.Critical {
		*v = verdict{status, fmt.Sprintf(format, args...)}
	}
}

func (v *verdict) include(name string, status structs.Health) {
	v.worsen(status, "Aliased check %q is %s", name, status)
}

func (c *check) isLocalAlias() bool { return c.AliasService != "" && c.AliasNode == "" }

// updateAliases gives each alias of one of this agent's services the worst status of that service and the node.
func (s *State) updateAliases() {
	var aliases []*check
	for _, c := range s.checks {
		if c.isLocalAlias() {
			aliases = append(aliases, c)
		}
	}
	if len(aliases) == 0 {
		return
	}
	byService := s.checksByService()
	for _, alias := range aliases {
		v := allPassing
		// It looks through other aliases rather than at them, so that a ring of them cannot keep itself critical.
		for followed, i := []string{"", alias.AliasService}, 0; i < len(followed); i++ {
			if id := followed[i]; id != "" && s.services[id] == nil {
				v.worsen(structs.Critical, "Service %q is not registered with this agent", id)
			}
			for _, c := range byService[followed[i]] {
				if !c.isLocalAlias() {
					v.include(c.Name, c.status)
				} else if !slices.Contains(followed, c.AliasService) {
					followed = append(followed, c.AliasService)
				}
			}
		}
		s.setOwnResult(alias, v.status, v.output)
	}
}

// followNode runs an alias of a node, or of a service on it, by watching the catalog.
// It sees what any program on this machine may. Without a server, it keeps its status.
func (s *State) followNode(ctx context.Context, c *check) {
	ctx = rpc.WithCredential(ctx, rpc.Credential{Loopback: true})
	opts := rpc.Options{Consistency: rpc.Stale}
	for {
		listed, meta, err := rpc.NodeServices.Call(ctx, s.Client, &wire.NodeQuery{Name: c.AliasNode}, opts)
		if err == nil && (meta.Epoch != opts.Epoch || meta.Index >= opts.After) {
			opts.After, opts.Epoch = meta.Index, meta.Epoch
			v := s.judge(c.Check, listed)
			s.report(ctx, c, v.status, v.output)
		}
		if !rpc.Sleep(ctx, aliasPause) {
			return
		}
	}
}

func (s *State) judge(alias *definition.Check, listed view.NodeServices) verdict {
	v := allPassing
	if listed.Node == nil {
		v.worsen(structs.Critical, "Node %q is not in the catalog", alias.AliasNode)
	}
	if id := alias.AliasService; id != "" && !slices.ContainsFunc(listed.Services, func(s *structs.NodeService) bool { return s.ID == id }) {
		v.worsen(structs.Critical, "Service %q is not on node %q", id, alias.AliasNode)
	}
	for _, c := range listed.Checks {
		// This agent's own aliases may follow this one, and would then keep each other critical.
		ownAlias := c.Type == string(definition.Alias) && structs.Fold(c.Node) == structs.Fold(s.Node.Node)
		if !ownAlias && (c.ServiceID == "" || c.ServiceID == alias.AliasService) {
			v.include(c.Name, c.Status)
		}
	}
	return v
}
