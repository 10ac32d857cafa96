package server

import (
	"context"

	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
)

// prepareSubmission adds what only the leader knows, with the submitter's rights.
func (s *Server) prepareSubmission(_ context.Context, caller *rpc.Caller, submission *structs.Submission) error {
	submission.User = caller.User
	return nil
}
