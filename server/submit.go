package server

import (
	"context"

	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
)

// prepareSubmission adds what only the leader knows, with the submitter's rights.
func (s *Server) prepareSubmission(ctx context.Context, caller *rpc.Caller, submission *structs.Submission) error {
	submission.User = caller.User
	return s.resolve(ctx, caller, submission.Specs)
}
