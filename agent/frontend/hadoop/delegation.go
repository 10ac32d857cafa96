package hadoop

import (
	"context"
	"time"

	"github.com/muster-cluster/muster/agent/frontend/hadoop/ipc"
	"github.com/muster-cluster/muster/agent/frontend/hadoop/token"
	"github.com/muster-cluster/muster/rpc"
	pb "github.com/muster-cluster/muster/rpc/hadooppb"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

func (m *manager) serveDelegation() {
	serve(m, ipc.GetDelegationToken, func(ctx context.Context, q *pb.GetDelegationTokenRequest) (*pb.GetDelegationTokenResponse, error) {
		made, err := rpc.Delegate.Call(ctx, m.Client, &wire.Delegating{Renewer: q.GetRenewer()})
		if err != nil {
			return nil, err
		}
		issued, err := DelegationToken(made)
		return &pb.GetDelegationTokenResponse{Token: issued}, err
	})
	serve(m, ipc.RenewDelegationToken, func(ctx context.Context, q *pb.RenewDelegationTokenRequest) (*pb.RenewDelegationTokenResponse, error) {
		expiry, err := changeDelegation(ctx, m, rpc.RenewDelegation, q.GetToken())
		return &pb.RenewDelegationTokenResponse{NewExpiryTime: new(uint64(*millis(expiry)))}, err
	})
	serve(m, ipc.CancelDelegationToken, func(ctx context.Context, q *pb.CancelDelegationTokenRequest) (*pb.CancelDelegationTokenResponse, error) {
		_, err := changeDelegation(ctx, m, rpc.CancelDelegation, q.GetToken())
		return &pb.CancelDelegationTokenResponse{}, err
	})
}

func changeDelegation[R any](ctx context.Context, m *manager, method rpc.Write[wire.Delegated, R], t *pb.Token) (reply R, _ error) {
	id, err := peek(t.GetIdentifier())
	if err != nil {
		return reply, err
	}
	secret, err := m.secret(ctx, id)
	if err != nil {
		return reply, err
	}
	if _, err := (token.Keys{keyOf(secret)}).Verify(t, token.KindDelegation, time.Now()); err != nil {
		return reply, err
	}
	reply, err = method.Call(ctx, m.Client, &wire.Delegated{Secret: secret})
	if structs.CodeOf(err) == structs.NotFound {
		err = ipc.InvalidToken.Errorf("%w", err)
	}
	return reply, err
}
