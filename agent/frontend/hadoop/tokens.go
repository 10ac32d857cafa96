package hadoop

import (
	"context"
	"net"
	"strconv"
	"time"

	"github.com/muster-cluster/muster/agent/frontend/hadoop/ipc"
	"github.com/muster-cluster/muster/agent/frontend/hadoop/token"
	"github.com/muster-cluster/muster/rpc"
	pb "github.com/muster-cluster/muster/rpc/hadooppb"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

func keyOf(secret string) token.Key { return token.Key{Secret: []byte(secret)} }

// peek reads an identifier without believing it, to learn which secret should have signed it.
func peek(identifier []byte) (token.Identifier, error) {
	id, _, err := token.Keys{{Secret: make([]byte, token.SecretSize)}}.Password(identifier, time.Now())
	return id, err
}

func passwordOf(identifier []byte, secret string) ([]byte, error) {
	_, password, err := token.Keys{keyOf(secret)}.Password(identifier, time.Now())
	return password, err
}

// secretOf returns the secret that a master's token or a delegation token stands for.
func secretOf(key structs.SigningKey, id token.Identifier) string {
	if id.Master != nil {
		return key.Secret(attemptOf(id.Master.GetAppAttemptId()).String())
	}
	return key.Secret(structs.DelegationPrefix + id.Reference)
}

// masterToken names the owner only so that the attempt's other containers get it as USER.
func masterToken(secret string, attempt structs.AttemptID, owner string) (*pb.Token, error) {
	return keyOf(secret).Issue(token.Identifier{Master: &pb.AMRMTokenIdentifier{AppAttemptId: attemptID(attempt)}, Reference: owner}, "")
}

func nodeToken(secret string, g view.GrantReport, owner string) (*pb.Token, error) {
	id := &pb.NMTokenIdentifier{AppAttemptId: attemptID(g.ID.Attempt), NodeId: nodeID(g.Address), AppSubmitter: &owner}
	return keyOf(secret).Issue(token.Identifier{Node: id}, NodeAddress(g.Address))
}

// containerToken lasts as long as the lease can, by the leader's clock.
func containerToken(secret string, g view.GrantReport, owner string) (*pb.Token, error) {
	address := NodeAddress(g.Address)
	return keyOf(secret).Issue(token.Identifier{Container: &pb.ContainerTokenIdentifier{
		ContainerId: containerID(g.ID), NmHostAddr: &address, AppSubmitter: &owner, Resource: resource(g.Resources),
		ExpiryTimeStamp: new(time.Now().Add(structs.DefaultLeaseTimeout.Std()).UnixMilli()),
	}}, address)
}

// DelegationToken returns Hadoop's form of a delegation token. It does not reveal the secret.
func DelegationToken(t *structs.Token) (*pb.Token, error) {
	return keyOf(t.SecretID).Issue(token.Identifier{Reference: t.AccessorID, Delegation: &pb.YARNDelegationTokenIdentifier{
		Owner: &t.User, Renewer: &t.Delegation.Renewer, IssueDate: new(time.Now().UnixMilli()), MaxDate: millis(t.Delegation.MaxTime),
	}}, "")
}

// NodeAddress returns where the node with that IP address serves the container protocol. It is YARN's name for the node.
func NodeAddress(ip string) string { return net.JoinHostPort(ip, strconv.Itoa(NodePort)) }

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
