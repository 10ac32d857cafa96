package endpoints

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/internal/consultemplate"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/acl"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

// templateRights are those of a container's policies, and those that it has with no token, as a caller on its node.
type templateRights []*acl.Rights

func (s *Server) templateRights(state *fsm.State, policyIDs []string) (templateRights, error) {
	if s.cfg.IsAdminToken == nil {
		return templateRights{acl.Unlimited("", "")}, nil
	}
	own, err := policyReader{s.auth, state}.RightsOf(policyIDs)
	local, localErr := s.auth.lookUp(state, rpc.Credential{Loopback: true})
	return templateRights{own, local.Rights}, cmp.Or(err, localErr)
}

func (r templateRights) sees(resource acl.Resource, name string) bool {
	return slices.ContainsFunc(r, func(rights *acl.Rights) bool { return rights.Allows(resource, name, acl.Read) })
}

// check refuses what would otherwise seem not to exist. Lists leave out what may not be read.
func (r templateRights) check(q consultemplate.Query) error {
	if q.Kind == consultemplate.SecretQuery && structs.ValidateSecretName(q.Name) != nil {
		return structs.ValidateSecretName(q.Name)
	}
	resource, allowed := acl.Resource(q.Kind), true
	switch q.Kind {
	case consultemplate.ServiceQuery, consultemplate.KeyQuery, consultemplate.SecretQuery:
		allowed = r.sees(resource, q.Name)
	case consultemplate.TreeQuery:
		resource, allowed = acl.Key+"_prefix", r.sees(acl.Key, q.Name)
	}
	if !allowed {
		return structs.Errorf(structs.Denied, `Permission denied: name in policies one that has %s %q { policy = "read" }, and apply it`, resource, q.Name)
	}
	return nil
}

// tryTemplates finds the mistakes that do not wait for real data.
func (s *Server) tryTemplates(ctx context.Context, state *fsm.State, spec *structs.Spec) error {
	for _, f := range spec.Template.Templates {
		at := structs.FieldPath{"template", f.Path}
		parsed, _ := f.Parse() // Normalize has
		asked, err := parsed.Try(ctx, spec.Template.Env)
		if err != nil {
			return at.Refuse("%v", err)
		}
		rights, err := s.templateRights(state, spec.Template.Resolved.PolicyIDs)
		for _, q := range asked {
			if err = cmp.Or(err, rights.check(q)); err != nil {
				return at.Refuse("it reads %s: %v", q, err)
			} else if q.Kind == consultemplate.ServiceQuery && structs.Fold(q.Name) == spec.Name && q.Peer+q.Datacenter == "" && f.OnChange == structs.OnChangeRestart {
				return at.Refuse(`it reads the fleet's own service, so each restart would cause the next; give on_change a signal, or "none"`)
			}
			noteQuery(&spec.Template.Resolved, q)
		}
	}
	return nil
}

// noteQuery records what a template names, so that plan and why can say if that does not exist.
func noteQuery(r *structs.Resolved, q consultemplate.Query) {
	if q.Kind == consultemplate.SecretQuery && !slices.Contains(r.TemplateSecrets, q.Name) {
		r.TemplateSecrets = append(r.TemplateSecrets, q.Name)
	}
	if peer := structs.Fold(q.Peer); peer != "" && !slices.Contains(r.TemplatePeers, peer) {
		r.TemplatePeers = append(r.TemplatePeers, peer)
	}
}

// templateData answers once there is something that the node lacks, or after a while.
func (s *Server) templateData(ctx context.Context, q *wire.TemplateQuery) (wire.TemplateData, error) {
	timeout := time.NewTimer(wire.TemplateWait.Std())
	defer timeout.Stop()
	for {
		changed, unwatch := s.FSM.Watch(topicOf(q.Query))
		rightsChanged, unwatchRights := s.FSM.Watch(fsm.AllRights)
		answer, err := s.answerTemplate(s.FSM.State(), q)
		isOver := err != nil || answer.Digest != q.Have
		if !isOver {
			select {
			case <-changed:
			case <-rightsChanged:
			case <-timeout.C:
				isOver = true
			case <-ctx.Done():
				isOver, err = true, ctx.Err()
			}
		}
		unwatch()
		if unwatchRights(); isOver {
			return answer, err
		}
	}
}

func topicOf(q consultemplate.Query) fsm.Topic {
	switch q.Kind {
	case consultemplate.ServiceQuery:
		if q.Datacenter != "" { // which peer that is can change
			return fsm.QueryResults
		}
		return fsm.TopicIn(q.Peer, fsm.ServiceTopic(q.Name))
	case consultemplate.ServicesQuery:
		return fsm.AllServices
	case consultemplate.NodesQuery:
		return fsm.AllNodes
	case consultemplate.KeyQuery:
		return fsm.KeyTopic(q.Name)
	case consultemplate.TreeQuery:
		return fsm.PrefixTopic(q.Name)
	}
	return fsm.AllSecrets
}

func (s *Server) answerTemplate(state *fsm.State, q *wire.TemplateQuery) (answer wire.TemplateData, _ error) {
	onNode := state.ContainersOn(q.Node)
	i := slices.IndexFunc(onNode, func(c *structs.Container) bool {
		return !c.Ended() && slices.Equal(c.PolicyIDs, q.PolicyIDs) && (q.Query.Kind != consultemplate.SecretQuery || c.Application == q.Application)
	})
	if i < 0 {
		return answer, structs.Errorf(structs.Conflict, "the cluster has no record of a container on node %s with these policies", q.Node)
	}
	rights, err := s.templateRights(state, q.PolicyIDs)
	if err == nil {
		err = rights.check(q.Query)
	}
	if err == nil {
		answer.Data, err = s.readForTemplate(state, rights, q.Query)
	}
	encoded, encodeErr := structs.Stored.Marshal(&answer.Data)
	if err = cmp.Or(err, encodeErr); err != nil {
		return wire.TemplateData{}, err
	} else if len(encoded) > wire.MaxTemplateDataBytes {
		return wire.TemplateData{}, structs.Errorf(structs.TooLarge, "it has %d bytes; the limit is %d", len(encoded), wire.MaxTemplateDataBytes)
	}
	if answer.Digest = fmt.Sprintf("%x", sha256.Sum256(encoded)); answer.Digest == q.Have {
		answer.Data = consultemplate.Data{}
	} else if q.Query.Kind == consultemplate.SecretQuery && len(answer.Data.Pairs) > 0 {
		s.countSecretReads(onNode[i].Origin(), q.Query.Name)
	}
	return answer, nil
}

func (s *Server) readForTemplate(state *fsm.State, rights templateRights, q consultemplate.Query) (data consultemplate.Data, _ error) {
	switch q.Kind {
	case consultemplate.ServiceQuery:
		if q.Datacenter != "" && structs.Fold(q.Datacenter) != s.cfg.Datacenter {
			var err error
			if q.Peer, err = state.PeerDatacenters().Find(q.Datacenter); err != nil {
				return data, err
			}
		}
		for _, instance := range state.Instances(&wire.ServiceQuery{Service: q.Name, Peer: q.Peer}) {
			if rights.sees(acl.Node, instance.Node.Node) {
				data.Instances = append(data.Instances, instanceForTemplate(instance))
			}
		}
	case consultemplate.ServicesQuery:
		tags := state.ServiceTags(&wire.NodeFilter{})
		for _, name := range slices.Sorted(maps.Keys(tags)) {
			if rights.sees(acl.Service, name) {
				data.Services = append(data.Services, consultemplate.Service{Name: name, Tags: slices.Sorted(slices.Values(tags[name]))})
			}
		}
	case consultemplate.NodesQuery:
		for _, n := range state.Nodes(&wire.NodeFilter{}) {
			if rights.sees(acl.Node, n.Node) {
				data.Nodes = append(data.Nodes, consultemplate.Node{
					ID: n.ID, Node: n.Node, Address: n.Address, Datacenter: s.cfg.Datacenter, TaggedAddresses: n.TaggedAddresses, Meta: n.Meta,
				})
			}
		}
	case consultemplate.KeyQuery, consultemplate.TreeQuery:
		for _, entry := range state.KV(&wire.KVQuery{Key: q.Name, Prefix: q.Kind == consultemplate.TreeQuery}) {
			if rights.sees(acl.Key, entry.Key) {
				data.Pairs = append(data.Pairs, consultemplate.Pair{Path: entry.Key, Value: string(entry.Value)})
			}
		}
	case consultemplate.SecretQuery:
		if state.Secret(q.Name) != nil {
			value, err := s.sealer().Open(state, q.Name)
			return consultemplate.Data{Pairs: []consultemplate.Pair{{Path: q.Name, Value: string(value)}}}, err
		}
	default:
		return data, structs.Errorf(structs.Invalid, "this server knows no query of the kind %q; upgrade the servers", q.Kind)
	}
	return data, nil
}

func instanceForTemplate(i view.CheckServiceNode) consultemplate.Instance {
	node, service := i.Node, i.Service
	instance := consultemplate.Instance{
		ID: service.ID, Name: service.Service, Address: cmp.Or(service.Address, node.Address), Port: service.Port, Ports: map[string]int{},
		Tags: slices.Sorted(slices.Values(service.Tags)), ServiceMeta: service.Meta, Status: string(i.Health()),
		Weights: consultemplate.Weights{Passing: service.Weights.Passing, Warning: service.Weights.Warning},
		Node:    node.Node, NodeID: node.ID, NodeAddress: node.Address, NodeMeta: node.Meta, NodeTaggedAddresses: node.TaggedAddresses,
	}
	for _, port := range service.Ports {
		instance.Ports[port.Name] = port.Port
	}
	return instance
}
