//go:build interop

package ipc_test

import (
	"context"
	"net/netip"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/muster-cluster/muster/agent/frontend/hadoop/hadooptest"
	"github.com/muster-cluster/muster/agent/frontend/hadoop/ipc"
	"github.com/muster-cluster/muster/agent/frontend/hadoop/siteconfig"
	pb "github.com/muster-cluster/muster/rpc/hadooppb"
)

func listCallersApplication(_ context.Context, caller ipc.Caller, request *pb.GetApplicationsRequest) (*pb.GetApplicationsResponse, error) {
	return &pb.GetApplicationsResponse{Applications: []*pb.ApplicationReport{{
		ApplicationId: &pb.ApplicationId{ClusterTimestamp: new(int64(1700000000000)), Id: new(int32(7))},
		Name:          new("sum"), User: &caller.User, Queue: new("batch"),
		ApplicationType:        new(strings.Join(request.GetApplicationTypes(), "+")),
		YarnApplicationState:   pb.YarnApplicationState_RUNNING.Enum(),
		FinalApplicationStatus: pb.FinalApplicationStatus_APP_UNDEFINED.Enum(),
		Progress:               new(float32(0.5)),
	}}}, nil
}

func TestYarnCommandFindsTheLeader(t *testing.T) {
	// Such a name makes the identifier too long for a one-byte length in the token file.
	owner := strings.Repeat("owner", 60)
	for name, tc := range map[string]struct {
		token *pb.Token
		user  string
	}{"simple": {nil, "claimed"}, "delegation token": {delegation(t, key, owner, time.Hour), owner}} {
		t.Run(name, func(t *testing.T) {
			var turnedAway atomic.Int32
			standby := config(tc.token == nil)
			standby.Admit = func(context.Context, ipc.Caller) error {
				turnedAway.Add(1)
				return ipc.Standby.Errorf("not the leader")
			}
			// A follower may not know the keys, and then has to say so during the login.
			standby.Identify = func(ctx context.Context, _ []byte) ([]byte, ipc.Caller, error) {
				return nil, ipc.Caller{}, standby.Admit(ctx, ipc.Caller{})
			}
			site := siteconfig.Site{Token: tc.token}
			for _, cfg := range []ipc.Config{standby, config(tc.token == nil)} {
				server := ipc.NewServer(cfg)
				ipc.Handle(server, ipc.GetApplications, listCallersApplication)
				site.Servers = append(site.Servers, siteconfig.Server{IPC: netip.MustParseAddrPort(serveTCP(t, server))})
			}
			dir := t.TempDir()
			must(t, site.Write(dir))

			yarn := hadooptest.Yarn(t, dir, "application", "-list", "-appTypes", "SPARK")
			yarn.Env = append(yarn.Env, "HADOOP_USER_NAME=claimed")
			output, err := yarn.CombinedOutput()
			row := regexp.MustCompile(`application_1700000000000_0007\s+sum\s+SPARK\s+` + tc.user + `\s+batch\s+RUNNING\s+UNDEFINED\s+50%`)
			if err != nil || !row.Match(output) {
				t.Errorf("yarn printed no row like %s (error: %v):\n%s", row, err, output)
			}
			if turnedAway.Load() == 0 {
				t.Error("yarn never asked the standby")
			}
		})
	}
}
