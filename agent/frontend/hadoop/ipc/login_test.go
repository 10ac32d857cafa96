package ipc_test

import (
	"bytes"
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/muster-cluster/muster/agent/frontend/hadoop/hadooptest"
	"github.com/muster-cluster/muster/agent/frontend/hadoop/ipc"
	"github.com/muster-cluster/muster/agent/frontend/hadoop/token"
	pb "github.com/muster-cluster/muster/rpc/hadooppb"
)

func TestClaimedNameCountsOnlyWhenOpen(t *testing.T) {
	open, keyed := serveTCP(t, newServer(config(true))), serveTCP(t, newServer(config(false)))
	for name, claim := range map[string]func(*testing.T, *hadooptest.Client, string){
		"directly": func(t *testing.T, client *hadooptest.Client, user string) { must(t, client.Claim(user)) },
		"through SASL": func(t *testing.T, client *hadooptest.Client, user string) {
			_, err := client.Negotiate()
			must(t, err)
			send(t, client, hadooptest.Frame(ipc.SASLCallID, &pb.RpcSasl{
				State: pb.RpcSasl_INITIATE.Enum(), Auths: []*pb.SaslAuth{{Method: new("SIMPLE"), Mechanism: new("")}},
			}), hadooptest.ContextFrame(user))
		},
	} {
		t.Run(name, func(t *testing.T) {
			dial := func(address, user string) *hadooptest.Client {
				client := hadooptest.Dial(t, address)
				claim(t, client, user)
				return client
			}
			client := dial(open, "ann")
			wantUser(t, client, "ann")
			_, err := hadooptest.Call(client, ipc.Allocate, &pb.AllocateRequest{})
			wantClass(t, err, ipc.AccessDenied, string(token.KindMaster))
			_, err = whoAmI(dial(open, ""))
			wantClass(t, err, ipc.AccessDenied, "names no user")
			_, err = whoAmI(dial(keyed, "ann"))
			wantClass(t, err, ipc.AccessDenied, "muster hadoop config")
		})
	}
}

func TestTokenOpensOnlyItsOwnProtocol(t *testing.T) {
	address := serveTCP(t, newServer(config(true)))
	user := hadooptest.Dial(t, address)
	must(t, user.LogIn(delegation(t, key, "ann", time.Hour)))
	wantUser(t, user, "ann")
	_, err := hadooptest.Call(user, ipc.Allocate, &pb.AllocateRequest{})
	wantClass(t, err, ipc.AccessDenied, string(token.KindMaster))

	issued, err := key.Issue(token.Identifier{Master: &pb.AMRMTokenIdentifier{AppAttemptId: &pb.ApplicationAttemptId{AttemptId: new(int32(7))}}}, "")
	must(t, err)
	master := hadooptest.Dial(t, address)
	must(t, master.LogIn(issued))
	if reply, err := hadooptest.Call(master, ipc.Allocate, &pb.AllocateRequest{}); err != nil || reply.GetResponseId() != 7 {
		t.Errorf("the server sees attempt %d (error: %v), want 7", reply.GetResponseId(), err)
	}
	_, err = whoAmI(master)
	wantClass(t, err, ipc.AccessDenied, "muster hadoop config")
}

func TestBadTokensAreRefused(t *testing.T) {
	address := serveTCP(t, newServer(config(false)))
	good := delegation(t, key, "ann", time.Hour)
	for name, tc := range map[string]struct {
		token *pb.Token
		want  string
	}{
		"another owner":     {&pb.Token{Identifier: bytes.Replace(good.Identifier, []byte("ann"), []byte("bob"), 1), Password: good.Password}, "password is wrong"},
		"no password":       {&pb.Token{Identifier: good.Identifier}, "password is wrong"},
		"another cluster's": {delegation(t, token.Key{ID: key.ID, Secret: make([]byte, token.SecretSize)}, "ann", time.Hour), "password is wrong"},
		"retired key":       {delegation(t, token.Key{ID: 2, Secret: key.Secret}, "ann", time.Hour), "no key 2"},
		"expired":           {delegation(t, key, "ann", -time.Second), "expired"},
		"empty":             {&pb.Token{}, "did not issue"},
	} {
		t.Run(name, func(t *testing.T) {
			client := hadooptest.Dial(t, address)
			wantClass(t, client.LogIn(tc.token), ipc.InvalidToken, tc.want)
			_, _ = client.Write(hadooptest.ContextFrame("ann"))
			if user, err := whoAmI(client); err == nil {
				t.Errorf("the connection went on as %q", user)
			}
		})
	}
}

func TestRecordedLoginCannotBeReplayed(t *testing.T) {
	address := serveTCP(t, newServer(config(false)))
	first, second := hadooptest.Dial(t, address), hadooptest.Dial(t, address)
	nonce, err := first.Negotiate()
	must(t, err)
	recorded := hadooptest.Exchange(delegation(t, key, "ann", time.Hour), nonce)
	must(t, first.Answer(recorded))
	_, err = second.Negotiate()
	must(t, err)
	wantClass(t, second.Answer(recorded), ipc.InvalidToken, "password is wrong")
	wantUser(t, first, "ann")
}

func TestAdmitJudgesEveryCall(t *testing.T) {
	var deposed atomic.Bool
	cfg := config(true)
	cfg.Admit = func(context.Context, ipc.Caller) error {
		if deposed.Load() {
			return ipc.Standby.Errorf("not the leader")
		}
		return nil
	}
	client := hadooptest.Dial(t, serveTCP(t, newServer(cfg)))
	must(t, client.Claim("ann"))
	wantUser(t, client, "ann")
	deposed.Store(true)
	_, err := whoAmI(client)
	wantClass(t, err, ipc.Standby, "not the leader")
}
