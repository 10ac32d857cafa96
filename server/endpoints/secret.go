package endpoints

import (
	"cmp"
	"context"
	"slices"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/rpc/keys"
	"github.com/muster-cluster/muster/server/consensus"
	"github.com/muster-cluster/muster/server/secrets"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

func (s *Server) sealer() secrets.Sealer { return secrets.Sealer{Keys: s.cfg.Keys} }

func (s *Server) bindSecrets() {
	rpc.PutSecret.Bind(s.handlers, func(ctx context.Context, req *rpc.Request[wire.SecretPut]) (view.SecretStatus, rpc.Meta, error) {
		saving := &wire.SecretSaving{Secret: s.sealer().Seal(s.FSM.State(), req.Body.Name, req.Body.Value), Expect: req.Body.Expect}
		status, err := consensus.Propose(ctx, s.Node, fsm.SaveSecret, headerOf(req), saving)
		return status, rpc.Meta{}, err
	})
	serveWrite(s, rpc.DeleteSecret, fsm.DeleteSecret)
	serveRead(s, rpc.Secrets, s.sealer().Statuses, always[wire.SecretQuery](fsm.AllSecrets))
	serveOnLeader(s, rpc.ReadSecret, func(l *Leader, _ context.Context, q *structs.Named) (view.SecretValue, error) {
		state := l.FSM.State()
		if err := structs.ValidateSecretName(q.Name); err != nil {
			return view.SecretValue{}, err
		}
		value, err := s.sealer().Open(state, q.Name)
		if err != nil {
			return view.SecretValue{}, err
		}
		return view.SecretValue{SecretStatus: fsm.StatusOfSecret(state.Secret(q.Name)), Value: value}, nil
	})
	serveOnLeader(s, rpc.ResealSecrets, func(l *Leader, ctx context.Context, q *wire.Resealing) ([]string, error) {
		given := structs.Each(q.Keys, func(key []byte) keys.WrappingKey { return key })
		if len(given) > maxOldKeys || slices.ContainsFunc(given, func(key keys.WrappingKey) bool { return !key.IsValid() }) {
			return nil, structs.Errorf(structs.Invalid, "these are not the wrapping keys of a server.key")
		}
		return s.sealer().Reseal(ctx, l.Term, given)
	})
	serveOnLeader(s, rpc.Inputs, func(_ *Leader, ctx context.Context, q *wire.InputsQuery) (wire.Inputs, error) {
		return s.inputs(ctx, q)
	})
	serveOnLeader(s, rpc.TemplateData, func(_ *Leader, ctx context.Context, q *wire.TemplateQuery) (wire.TemplateData, error) {
		return s.templateData(ctx, q)
	})
}

// maxOldKeys is more than a key file has room for.
const maxOldKeys = 1024

// inputs gives a node what one of its containers needs to start.
func (s *Server) inputs(ctx context.Context, q *wire.InputsQuery) (inputs wire.Inputs, err error) {
	state := s.FSM.State()
	c := state.Container(q.Container)
	if q.Container == "" {
		return s.loginsForMove(state, q)
	} else if c == nil || c.Ended() || structs.Fold(c.Node) != structs.Fold(q.Node) || state.TemplateOf(c) == nil {
		return inputs, structs.Errorf(structs.Denied, "Permission denied: node %q runs no container %q", q.Node, q.Container)
	}
	t := state.TemplateOf(c)
	if inputs.Secrets, err = s.sealer().Values(state, t.SecretNames()); err == nil {
		err = t.ValidateSecretValues(inputs.Secrets)
	}
	if err == nil && len(t.Policies) > 0 && s.cfg.IsAdminToken != nil {
		err = s.ensureSigningKey(ctx)
		inputs.Token = s.FSM.State().SigningKey().Secret(structs.ContainerTokenPrefix + c.ID)
	}
	if err != nil {
		return wire.Inputs{}, err
	}
	inputs.Versions = state.SecretVersions(t)
	s.countSecretReads(c.Origin(), t.SecretNames()...)
	return inputs, nil
}

func (s *Server) loginsForMove(state *fsm.State, q *wire.InputsQuery) (inputs wire.Inputs, err error) {
	for _, set := range state.VolumeSets(q.Application) {
		if set.Move == nil || set.Application != q.Application {
			continue
		}
		if t := state.VolumeOrder(q.Node, set.DirOf(set.Move.VolumeCopy)).Template; t != nil {
			names := slices.DeleteFunc(structs.Each(t.Programs(), func(p *structs.Template) string { return p.ImageAuthSecret }), func(name string) bool { return name == "" })
			s.countSecretReads(q.Application, names...)
			inputs.Secrets, err = s.sealer().Values(state, names)
			return inputs, err
		}
	}
	return inputs, structs.Errorf(structs.Denied, "Permission denied: no volume of %q is moving to node %q", q.Application, q.Node)
}

// countSecretReads is for containers, of which a crash loop would start thousands.
func (s *Server) countSecretReads(application string, names ...string) {
	if len(names) > 0 {
		s.cfg.Audit.Count(structs.AuditRecord{User: structs.UserOf(application), Action: "secret read", Targets: names, Result: structs.AuditOK})
	}
}

// resolveInputs checks, with the submitter's rights, all that a template's containers are to be given. It returns a copy that has the secrets.
func (s *Server) resolveInputs(ctx context.Context, caller *rpc.Caller, spec *structs.Spec) (*structs.Template, error) {
	t, state := &spec.Template, s.FSM.State()
	for _, name := range t.Policies {
		if policy := state.Policy(&structs.Link{Name: name}); policy != nil && !caller.Open {
			t.Resolved.PolicyIDs = append(t.Resolved.PolicyIDs, policy.ID)
		} else if !caller.Open { // where all may do all, and so may its containers
			return nil, structs.FieldPath{"policies"}.Refuse("there is no policy %q; `muster acl policy list` shows them", name)
		}
	}
	if err := cmp.Or(rpc.MayHaveInputs(caller, t), mayRunBeside(caller, state, spec.Name)); err != nil {
		return nil, err
	}
	values, err := s.sealer().Values(state, t.SecretNames())
	if err != nil {
		return nil, structs.Errorf(structs.Invalid, "%v", err)
	}
	return t.WithSecrets(values), cmp.Or(t.ValidateSecretValues(values), s.tryTemplates(ctx, state, spec))
}

// mayRunBeside is needed since a new container has the uid of the old ones, and can read what those were given.
func mayRunBeside(caller *rpc.Caller, state *fsm.State, application string) error {
	if caller.IsUnlimited() {
		return nil
	}
	for _, r := range state.Revisions(&structs.Named{Name: application}) {
		if r.Live == 0 {
			continue
		}
		if err := rpc.MayHaveInputs(caller, state.Template(application, r.Number)); err != nil {
			return structs.Errorf(structs.CodeOf(err), "%v; revision %d, which still runs, has that, so stop it first", err, r.Number)
		}
	}
	return nil
}
