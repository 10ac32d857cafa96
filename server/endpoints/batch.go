package endpoints

import (
	"context"
	"crypto/rand"
	"strings"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/acl"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

func (s *Server) bindBatch() {
	servePreparedWrite(s, rpc.SubmitRun, fsm.SubmitRun, func(_ context.Context, caller *rpc.Caller, q *wire.RunRequest) error {
		q.ID, q.User = strings.ToLower(rand.Text()[:6]), caller.User
		return nil
	})
	serveRead(s, rpc.Runs, (*fsm.State).Runs, always[structs.Named](fsm.AllApplications))
	serveRead(s, rpc.Steps, (*fsm.State).Steps, always[structs.Named](fsm.AllApplications))
	rpc.UsageReport.Bind(s.handlers, func(ctx context.Context, req *rpc.Request[wire.AccountQuery]) (report view.UsageReport, _ rpc.Meta, err error) {
		err = s.asLeader(ctx, func(_ context.Context, l *Leader) error {
			running, err := l.Totals.Read(l.Ctx, l.FSM.State())
			if err != nil {
				return err
			}
			report, err = l.FSM.State().Report(req.Body, s.Now(), running, func(queue string) bool { return req.Caller.Allows(acl.Queue, queue, acl.Read) })
			return err
		})
		return report, rpc.Meta{}, err
	})
}
