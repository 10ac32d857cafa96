package endpoints

import (
	"cmp"
	"context"

	"github.com/google/uuid"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/acl"
	"github.com/muster-cluster/muster/structs/wire"
)

func (s *Server) bindRights() {
	// Its index never moves: Meta.Rights says when the answer has changed.
	rpc.OwnRights.Bind(s.handlers, func(_ context.Context, req *rpc.Request[structs.None]) (acl.Grant, rpc.Meta, error) {
		if req.Options.Have != 0 {
			return acl.Grant{}, rpc.Meta{Index: 1, Unchanged: true}, nil
		}
		return req.Caller.Grant, rpc.Meta{Index: 1}, nil
	})
	rpc.OwnToken.Bind(s.handlers, s.ownToken)

	servePreparedWrite(s, rpc.SavePolicy, fsm.SavePolicy, func(_ context.Context, _ *rpc.Caller, in *wire.Saving[structs.Policy]) error {
		if in.Create {
			in.Record.ID = uuid.NewString()
		}
		_, err := acl.Parse(in.Record.Rules)
		return err
	})
	serveWrite(s, rpc.DeletePolicy, fsm.DeletePolicy)
	serveRead(s, rpc.Policy, (*fsm.State).Policy, always[structs.Link](fsm.AllRights))
	serveRead(s, rpc.Policies, whole((*fsm.State).Policies), always[structs.None](fsm.AllRights))

	servePreparedWrite(s, rpc.SaveRole, fsm.SaveRole, func(_ context.Context, _ *rpc.Caller, in *wire.Saving[structs.Role]) error {
		if in.Create {
			in.Record.ID = uuid.NewString()
		}
		return nil
	})
	serveWrite(s, rpc.DeleteRole, fsm.DeleteRole)
	serveRead(s, rpc.Role, (*fsm.State).Role, always[structs.Link](fsm.AllRights))
	serveRead(s, rpc.Roles, whole((*fsm.State).Roles), always[structs.None](fsm.AllRights))

	servePreparedWrite(s, rpc.SaveToken, fsm.SaveToken, func(_ context.Context, _ *rpc.Caller, in *wire.Saving[structs.Token]) error {
		if token := &in.Record; in.Create {
			token.AccessorID, token.SecretID = cmp.Or(token.AccessorID, uuid.NewString()), cmp.Or(token.SecretID, uuid.NewString())
		}
		return nil
	})
	serveWrite(s, rpc.DeleteToken, fsm.DeleteToken)
	serveRead(s, rpc.Token, (*fsm.State).Token, always[structs.Named](fsm.AllRights))
	serveRead(s, rpc.Tokens, whole((*fsm.State).Tokens), always[structs.None](fsm.AllRights))
}

func (s *Server) ownToken(ctx context.Context, req *rpc.Request[structs.None]) (*structs.Token, rpc.Meta, error) {
	return reader(s, func(state *fsm.State, _ *structs.None) *structs.Token {
		if req.Caller.Accessor != structs.AdminID {
			return state.TokenBySecret(req.Credential.Token)
		}
		management := state.Policy(&structs.Link{ID: structs.ManagementPolicyID})
		return &structs.Token{
			AccessorID: structs.AdminID, SecretID: req.Credential.Token, User: structs.AdminUser, CreateTime: state.Cluster().CreatedAt,
			Description: "The administrator's token, which comes with the keys",
			Links:       structs.Links{Policies: []structs.Link{{ID: management.ID, Name: management.Name}}},
		}
	}, always[structs.None](fsm.AllRights))(ctx, req)
}
