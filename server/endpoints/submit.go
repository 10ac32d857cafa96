package endpoints

import (
	"context"

	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// prepareSubmission adds what only the leader knows, with the submitter's rights.
func (s *Server) prepareSubmission(ctx context.Context, caller *rpc.Caller, submission *wire.Submission) error {
	submission.User = caller.User
	expectNewNames(caller, submission)
	for _, spec := range submission.Specs {
		// Until then no node says whether it sets them.
		if format := s.FSM.State().Format(); format < structs.Format2 && spec.Template.UsesHostPorts() {
			return structs.Errorf(structs.Conflict, "%s %q: MUSTER_HOSTPORT needs format version 2, and the cluster is at %d; upgrade every server first", spec.Kind, spec.Name, format)
		}
	}
	return s.resolve(ctx, caller, submission.Specs)
}

// expectNewNames keeps a caller that was let in to create an application from
// changing one that another user creates first.
func expectNewNames(caller *rpc.Caller, submission *wire.Submission) {
	for _, spec := range submission.Specs {
		if _, given := submission.Expect.Specs[spec.Name]; given || caller.IsUnlimited() || caller.Records.Application(spec.Name) != nil {
			continue
		}
		if submission.Expect.Specs == nil {
			submission.Expect.Specs = map[string]uint64{}
		}
		submission.Expect.Specs[spec.Name] = 0
	}
}
